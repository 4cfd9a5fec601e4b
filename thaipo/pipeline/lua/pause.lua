if args.paused then
  redis.call('SET', PAUSED, 1)
elseif redis.call('DEL', PAUSED) == 1 then
  redis.call('SET', RESUMED_AT, now, 'PX', args.wait)
end
return cjson.encode(answer)
