-- The receiver's handlers. nginx runs as one process, so plain tables hold the tallies.

local ffi = require("ffi")
ffi.cdef([[
    typedef struct { long seconds; long nanoseconds; } receiver_time;
    int clock_gettime(int clock, receiver_time *time);
]])

local CLOCK_MONOTONIC = 1
local RECIPIENT_DIGITS = 10

local time = ffi.new("receiver_time")
local tallies, total = {}, 0
local delay, hang_one_in, status = 0, 0, 200

-- The clock of Python's time.monotonic(). nginx's own is cached, and counts whole milliseconds.
local function now()
    ffi.C.clock_gettime(CLOCK_MONOTONIC, time)
    return tonumber(time.seconds) + tonumber(time.nanoseconds) / 1e9
end

local function tag_in(body)
    local opening = body:find("~", 1, true)
    local closing = opening and body:find("~", opening + 1, true)
    return closing and body:sub(opening + 1, closing - 1) or "untagged"
end

local function count(tag, recipient)
    local tally = tallies[tag]
    if not tally then
        tally = { count = 0, recipient_sum = 0 }
        tallies[tag] = tally
    end
    tally.count = tally.count + 1
    tally.recipient_sum = tally.recipient_sum + recipient
    tally.last_at = now()
    total = total + 1
end

local function answer(body)
    ngx.header.content_length = #body
    ngx.print(body)
end

local receiver = {}

function receiver.receive()
    ngx.req.read_body()
    local tag = tag_in(ngx.req.get_body_data() or "")
    local recipient = tonumber(ngx.var.uri:sub(-RECIPIENT_DIGITS))
    if status ~= 200 then
        count("refused", recipient)
        ngx.status = status
        return answer('{"reason":"ServiceUnavailable"}')
    end
    if hang_one_in > 0 and recipient % hang_one_in == 0 then
        count("hung", recipient)
        while hang_one_in > 0 do
            ngx.sleep(0.25)
        end
    else
        count(tag, recipient)
    end
    if delay > 0 then
        ngx.sleep(delay)
    end
    -- APNs answers with apns-id alone, and a client pays to decode each header that nginx would add.
    ngx.header.server, ngx.header.date, ngx.header.content_type = nil, nil, nil
    ngx.header.content_length = 0
end

function receiver.behave()
    local wanted = ngx.req.get_uri_args()
    delay, hang_one_in, status = tonumber(wanted.delay), tonumber(wanted.hang_one_in), tonumber(wanted.status)
end

function receiver.forget()
    tallies, total = {}, 0
end

function receiver.total()
    answer(string.format("%.0f", total))
end

function receiver.tally()
    local tally = tallies[ngx.var.arg_tag] or { count = 0, recipient_sum = 0, last_at = 0 }
    answer(string.format("[%.0f, %.0f, %.6f]", tally.count, tally.recipient_sum, tally.last_at))
end

return receiver
