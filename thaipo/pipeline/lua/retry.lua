local run = leased()
if run then
  if run.stepped_over then leave_line(run) end -- the chat has waited for it once already
  if run.draft ~= '' and args.fields.draft == '' and not run.marker then -- it needs the model again
    redis.call('ZADD', key('calls', run.chat), run.ticket, run.id)
  end
  save_work(run)
  save(run, { state = 'retrying', lease = '' })
  look_again(run, args.delay)
end
release(args.chat)
return cjson.encode(answer)
