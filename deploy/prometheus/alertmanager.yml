route:
  receiver: ticket
  # Each incident has its own notifications, so that none is repeated when another comes or goes.
  group_by: [job, model, incident]
  # The default of 4h would page six times for a fault of one day.
  repeat_interval: 4d
  routes:
    - matchers: [severity = page]
      receiver: page
      group_wait: 10s

# Add your pager and your ticket queue. Until then, alerts show only in Alertmanager's own page.
receivers:
  - name: page
  - name: ticket
