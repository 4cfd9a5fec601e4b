local run = load(args.id)
if run and run.state == 'queued' then grant(run, 'working', args.new_lease) end
if run and run.lease == args.new_lease then answer.taken = run end
return cjson.encode(answer)
