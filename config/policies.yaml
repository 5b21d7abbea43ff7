# yaml-language-server: $schema=schema.json
#
# Two models that each make several decisions about a post. One scores it for each policy, and
# the other gives one score of the risk that the account is taken over.

kafka:
  bootstrap_servers: localhost:9092
  predictions:
    # {"id": "p1", "model": "policies", "score": {"hate": 0.91, "spam": 0.02, "violence": 0.4}}
    # {"id": "p1", "model": "takeover", "score": 0.62}
    - topic: post-scores
  outcomes:
    # A random audit: {"id": "p1", "violations": ["hate"]}, or [] for a post that is fine.
    - topic: audits
      models: [policies]
      fields: {label: violations}
    # {"id": "p1", "label": 1}
    - topic: takeover-reports
      models: [takeover]

models:
  policies:
    multilabel: [hate, spam, violence]
    threshold: {hate: 0.8, spam: 0.5, violence: 0.7}
    horizon: 1d
  takeover:
    decisions:
      block: {threshold: 0.9, min_precision: 0.95}
      review: 0.5
    horizon: 3d
    missing: negative
