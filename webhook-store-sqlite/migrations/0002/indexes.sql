-- Dead events are kept for longer than other finished ones. With an index for each group, pruning
-- the others does not read past the old dead events every time.
CREATE INDEX IF NOT EXISTS webhook_inbox_outcomes_expiry
    ON webhook_inbox_outcomes (source, has_spare_payload, finished_at) WHERE state <> 'dead';
CREATE INDEX IF NOT EXISTS webhook_inbox_outcomes_dead
    ON webhook_inbox_outcomes (source, finished_at) WHERE state = 'dead';
