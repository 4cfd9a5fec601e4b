local run = leased()
if run then save(run, args.fields) end
return cjson.encode(answer)
