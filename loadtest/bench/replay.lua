-- Sends the requests in a file, in order and over again. They are ready made, so wrk has little to do.
local requests, position = {}, 0

function init(args)
  local file = assert(io.open(args[1], "rb"))
  local text, start = file:read("*a"), 1
  file:close()
  while start <= #text do
    local _, stop = text:find("\r\n\r\n", start, true)
    requests[#requests + 1] = text:sub(start, stop)
    start = stop + 1
  end
  io.write("ready\n")
  io.flush()
end

function request()
  position = position % #requests + 1
  return requests[position]
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format(
    '{"requests": %d, "seconds": %f, "bytes": %.0f, "p50_ms": %f, "p99_ms": %f, "failures": %d}\n',
    summary.requests, summary.duration / 1e6, summary.bytes,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
