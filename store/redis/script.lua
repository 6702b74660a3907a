-- One step of an update, on rows that one server holds.
--
-- KEYS[1] is a hash of the leases on rows, each "<end in microseconds> <token>".
-- The other keys are the rows. ARGV[1] is the step and ARGV[2] the caller's token:
--
--   lease    <microseconds>: reserves all the rows, or none, and returns them.
--   release  gives them up.
--   swap     <earliest> <latest>, then <expected> <new> <lifetime in ms> per row:
--            writes if the time is within bounds and every row is as expected,
--            else returns the rows. Either way it gives them up. An empty row is
--            an absent one, lifetime 0 is for ever, and "" leaves the row alone.
--
-- The reply is the outcome, the time in microseconds, and perhaps the rows.
local DONE, STALE, BUSY = 0, 1, 2

local call, leases, step, token = redis.call, KEYS[1], ARGV[1], ARGV[2]
local time = call('TIME')
local now = time[1] * 1000000 + time[2]

local busy = false
if call('EXISTS', leases) == 1 then
  for i = 2, #KEYS do
    local lease = call('HGET', leases, KEYS[i])
    if lease then
      local ends, holder = string.match(lease, '^(%d+) (.*)$')
      if holder == token or tonumber(ends) <= now then
        call('HDEL', leases, KEYS[i])
      else
        busy = true
      end
    end
  end
end
if step == 'release' then
  return {DONE, now}
elseif busy then
  return {BUSY, now}
end

local reply = {STALE, now}
for i = 2, #KEYS do
  reply[i + 1] = call('GET', KEYS[i]) or ''
end

if step == 'lease' then
  local lease = string.format('%.0f ', now + ARGV[3]) .. token
  for i = 2, #KEYS do
    call('HSET', leases, KEYS[i], lease)
  end
  call('PEXPIRE', leases, 5000) -- longer than any lease
  reply[1] = DONE
  return reply
end

if now < tonumber(ARGV[3]) or now > tonumber(ARGV[4]) then
  return reply
end
for i = 2, #KEYS do
  if reply[i + 1] ~= ARGV[3 * i - 1] then
    return reply
  end
end
for i = 2, #KEYS do
  local value, lifetime = ARGV[3 * i], ARGV[3 * i + 1]
  if lifetime ~= '' then
    if value == '' then
      call('DEL', KEYS[i])
    elseif lifetime == '0' then
      call('SET', KEYS[i], value)
    else
      call('SET', KEYS[i], value, 'PX', lifetime)
    end
  end
end
return {DONE, now}
