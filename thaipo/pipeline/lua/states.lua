answer.states = {}
for i, id in ipairs(args.ids) do
  answer.states[i] = redis.call('HGET', key('run', id), 'state') or ''
end
return cjson.encode(answer)
