# yaml-language-server: $schema=schema.json
#
# Routing support tickets to one of four teams. The team that closes a ticket is its true class.
# A challenger scores the same tickets, and one outcome serves both models.

kafka:
  bootstrap_servers: localhost:9092
  # One topic holds every kind of ticket event, keyed by the ticket.
  predictions:
    # {"event": "routed", "model": "router", "scores": [0.1, 0.7, 0.1, 0.1], "channel": "chat"}
    - topic: tickets
      where: {event: routed}
      fields: {id: $key, score: scores}   # the highest score is the prediction
  outcomes:
    # {"event": "closed", "team": "billing"}
    - topic: tickets
      where: {event: closed}
      fields: {id: $key, label: team}

windows: [1d, 7d]
step: 5m

defaults:
  classes: [general, billing, technical, returns]   # in the order of the scores
  horizon: 14d
  settle: 3d
  baseline: {learn: 7d}   # or labelled predictions: {file: validation.csv}
  segments: [channel]

models:
  router:
    min_precision: 0.8
  challenger: {}
