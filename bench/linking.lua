-- A wrk script: visits numbered links at random. Arguments: how many, and what scatters their aliases.

local links, scatter, before, after

function init(arguments)
    links, scatter = tonumber(arguments[1]), tonumber(arguments[2])
    before, after = wrk.format("GET", "/ALIAS"):match("^(.-)ALIAS(.*)$")
end

function request()
    return before .. string.format("%08x", math.random(links) * scatter % 2 ^ 32) .. after
end

function done(summary, latency)
    local errors = summary.errors
    local failed = errors.status + errors.connect + errors.read + errors.write + errors.timeout
    print("RESULT", summary.requests, summary.duration / 1e6, failed, latency:percentile(99) / 1000)
end
