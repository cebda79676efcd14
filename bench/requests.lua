-- Has wrk send, in turn, the requests in a file, where each ends in a NUL.
-- Arguments: the file, and eight characters that no other run has.
local unique = string.rep("@", 16)
local requests, sent, run = {}, 0, nil

function init(args)
  run = args[2]
  for text in assert(io.open(args[1], "rb")):read("*a"):gmatch("([^%z]+)%z") do
    requests[#requests + 1] = {text = text, varies = text:find(unique, 1, true)}
  end
end

function request()
  sent = sent + 1
  local next = requests[sent % #requests + 1]
  if not next.varies then
    return next.text
  end
  -- The multiplier scatters the values, as random ones would be.
  return (next.text:gsub(unique, string.format("%08x%s", sent * 2654435761 % 4294967296, run)))
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format("result %d %d %d %d %d %d\n", summary.requests, summary.duration,
    latency:percentile(50), latency:percentile(99), errors.status, errors.connect + errors.read + errors.write))
end
