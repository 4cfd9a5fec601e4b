-- Acts on deadlines that have passed: gate waits, retries, lost jobs and dead workers.
local backlog = redis.call('LLEN', args.queue)
local chats = {}

local function resume(run)
  if run.state == 'queued' and backlog > 0 then
    -- Most likely it is waiting its turn. The longer the queue, the less often to look.
    return look_again(run, 1000 + 5 * backlog)
  end
  if run.lease ~= '' then
    save(run, { doubt = 1 }) -- its worker is gone, and may have replied first
    stop_posting(run)
  end
  if run.draft == '' then return queue(run) end
  hold(run)
  chats[run.chat] = true
end

for _, member in ipairs(redis.call('ZRANGEBYSCORE', DEADLINES, '-inf', now, 'LIMIT', 0, 500)) do
  redis.call('ZREM', DEADLINES, member)
  local kind, id = member:match('^(%a+):(.*)$')
  if kind == 'chat' then chats[id] = true else resume(load(id)) end
end
for chat in pairs(chats) do release(chat) end
return cjson.encode(answer)
