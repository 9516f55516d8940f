-- A wrk script: requests spread over numbered users, and every answer checked.
-- Arguments: method, path, body, the number of users, a text, and how often each answer must hold it.
-- In the path and the body, @ stands for the user's number.

local STRIDE = 7919 -- A prime, so that neighbouring requests go to distant users.

local threads = {}
local method, path, body, users, text, times
local sent = 0

function setup(thread)
    table.insert(threads, thread)
end

function init(arguments)
    method, path, body = arguments[1], arguments[2], arguments[3]
    users, text, times = tonumber(arguments[4]), arguments[5], tonumber(arguments[6])
    wrong, example = 0, ""
end

function request()
    local user = sent * STRIDE % users
    sent = sent + 1
    return wrk.format(method, (path:gsub("@", user)), nil, body ~= "" and body:gsub("@", user) or nil)
end

local function occurrences(reply)
    local count, at = 0, reply:find(text, 1, true)
    while at do
        count, at = count + 1, reply:find(text, at + #text, true)
    end
    return count
end

function response(status, _, reply)
    if status < 200 or status > 299 or occurrences(reply) ~= times then
        wrong, example = wrong + 1, status .. " " .. reply:sub(1, 300)
    end
end

function done(summary)
    local errors = summary.errors
    local failed = threads[1]:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout
    print("RESULT", summary.requests, summary.duration / 1e6, failed, threads[1]:get("example"))
end
