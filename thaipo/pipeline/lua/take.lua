local run = load(args.id)
if run and run.state == 'queued' then
  redis.call('SET', QUEUE_HEAD, run.queued_at, 'EX', 600)
  if not run.marker and redis.call('EXISTS', PAUSED) == 1 then
    save(run, { state = 'paused' })
    redis.call('ZREM', DEADLINES, 'run:' .. run.id)
    redis.call('ZADD', BACKLOG, run.origin, ticket(run))
  else
    grant(run, 'working', args.new_lease)
  end
end
if run and run.lease == args.new_lease then answer.taken = run end
return cjson.encode(answer)
