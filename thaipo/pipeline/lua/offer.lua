local run = leased()
if run then
  save(run, args.fields)
  hold(run)
end
release(args.chat)
return cjson.encode(answer)
