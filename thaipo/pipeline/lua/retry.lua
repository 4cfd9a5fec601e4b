local run = leased()
if run then
  if run.stepped_over then leave_line(run) end -- the chat has waited for it once already
  save_work(run)
  save(run, { state = 'retrying', lease = '' })
  look_again(run, args.delay)
end
release(args.chat)
return cjson.encode(answer)
