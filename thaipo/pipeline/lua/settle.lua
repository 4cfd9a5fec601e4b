local run = load(args.id)
if run and run.marker then
  redis.call('DEL', key('run', run.id))
  redis.call('ZREM', DEADLINES, 'run:' .. run.id)
  save(run, { state = 'settled' })
  redis.call('PEXPIRE', key('run', run.id), args.guard)

  local gate = key('gate', run.chat)
  if redis.call('HINCRBY', gate, 'unsettled', -1) <= 0 then redis.call('PEXPIRE', gate, args.idle) end
end
return cjson.encode(answer)
