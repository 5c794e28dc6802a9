import sys

from pineugode.cli import main

sys.exit(main())
