-- These keep dead events apart, so that pruning does not step over them.
CREATE INDEX IF NOT EXISTS webhook_inbox_outcomes_expiry
    ON webhook_inbox_outcomes (source, has_spare_payload, finished_at) WHERE state <> 'dead';
CREATE INDEX IF NOT EXISTS webhook_inbox_outcomes_dead
    ON webhook_inbox_outcomes (source, finished_at) WHERE state = 'dead';
