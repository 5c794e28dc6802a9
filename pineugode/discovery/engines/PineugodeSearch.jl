# What the offline PySR needs in Julia. As a package, its machine code is kept between runs.
module PineugodeSearch

import PyCall, SymbolicRegression

export quart

quart(x) = x^4

function assign(name, value)
    Core.eval(Main, :($(Symbol(name)) = $value))
    return nothing
end

# The build records there what a real search compiles.
const TRACE = joinpath(@__DIR__, "trace.jl")
include_dependency(TRACE)

# Its statements name packages that this one does not import.
for package in Base.loaded_modules_array()
    isdefined(@__MODULE__, nameof(package)) || @eval const $(nameof(package)) = $package
end
for statement in eachline(TRACE)
    try
        eval(Meta.parse(statement))
    catch
        # It names something that existed only in the recorded run.
    end
end

end
