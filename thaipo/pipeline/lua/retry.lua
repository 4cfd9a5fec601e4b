local run = leased()
if run then
  stop_posting(run)
  if run.stepped_over then leave_line(run) end -- the chat has waited for it once already
  save(run, args.fields)
  save(run, { state = 'retrying', lease = '' })
  look_again(run, args.delay)
end
release(args.chat)
return cjson.encode(answer)
