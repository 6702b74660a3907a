-- Sends the requests in a file, over and over. Each ends with a NUL byte.
-- Arguments: the file, and how many requests to skip.
local requests, sent = {}, 0

function init(args)
  for one in assert(io.open(args[1], "rb")):read("*a"):gmatch("(%Z+)%z") do
    requests[#requests + 1] = one
  end
  sent = tonumber(args[2])
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function done(summary)
  local e = summary.errors
  print(("answers: %d microseconds: %d refused: %d broken: %d"):format(
    summary.requests, summary.duration, e.status, e.connect + e.read + e.write + e.timeout))
end
