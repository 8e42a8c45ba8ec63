-- Dead events are kept for longer than other finished ones. With an index for each group, pruning
-- the others does not read past the old dead events every time.
CREATE INDEX IF NOT EXISTS webhook_inbox_outcomes_expiry
    ON webhook_inbox_outcomes (source, has_spare_payload, finished_at) WHERE state <> 'dead';
CREATE INDEX IF NOT EXISTS webhook_inbox_outcomes_dead
    ON webhook_inbox_outcomes (source, finished_at) WHERE state = 'dead';

-- A source's live events and its replayed ones wait in a line each.
CREATE INDEX IF NOT EXISTS webhook_inbox_queue_line
    ON webhook_inbox_queue (source, attempts_before_replay <> 0, due_at) WHERE NOT parked;

CREATE INDEX IF NOT EXISTS webhook_inbox_queue_parked ON webhook_inbox_queue (source) WHERE parked;

-- An ordered endpoint waits for its running call, and then takes its test events first.
CREATE INDEX IF NOT EXISTS webhook_outbox_queue_calls
    ON webhook_outbox_queue (endpoint_id, due_at) WHERE running;
CREATE INDEX IF NOT EXISTS webhook_outbox_deliveries_tests ON webhook_outbox_deliveries (endpoint_id)
    WHERE event_type = 'webhook.test' AND state = 'pending';
