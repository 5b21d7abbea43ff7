# yaml-language-server: $schema=schema.json
#
# Card fraud. Analysts review what the model flags within the hour. Fraud that it missed shows up
# only as a chargeback, up to a month later.

kafka:
  bootstrap_servers: localhost:9092
  predictions:
    # {"transaction": {"id": "t1", "country": "SE"}, "scored_at": 1767268800000, "risk": 0.93}
    - topic: scored-transactions
      fields:
        id: transaction.id
        ts: scored_at
        score: risk
        segments: {country: transaction.country}
  outcomes:
    # {"transaction_id": "t1", "decision": "confirmed"}
    - topic: reviews
      fields: {id: transaction_id, label: decision}
      labels: {confirmed: 1, cleared: 0, escalated: null}   # null: no outcome yet
    # {"transaction_id": "t2", "status": "opened"}
    - topic: chargebacks
      fields: {id: transaction_id, label: {constant: 1}}    # every chargeback is fraud,
      retract: {status: reversed}                           # unless it is taken back

windows: [1h, 1d, 7d]

models:
  cards:
    threshold: 0.8          # events carry only a score; at or above this it is a flag
    horizon: 30d            # a later chargeback is not counted
    settle: {flagged: 1h, unflagged: 30d}
    # A flag that nobody reviewed says nothing. A payment that nobody disputed was good.
    missing: {flagged: ignore, unflagged: negative}
    baseline: {tp: 600, fp: 198, fn: 400, tn: 98802}   # from the validation set
    min_precision: 0.6      # below this, wake someone
    segments: [country]     # each country learns a baseline of its own
