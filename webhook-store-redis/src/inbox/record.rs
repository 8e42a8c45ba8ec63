//! An event's bytes in Redis. `lua/events.lua` reads and writes the same.
//!
//! A record is its *progress*, which scripts change, and then its *facts*, which are made here. Those
//! begin with the fields that scripts read, each after its length in one byte.

use std::time::SystemTime;

use webhook_core::store::{EventState, InboxEntry, Lease, LeasedEvent, StoreError, StoreErrorKind};
use webhook_core::time::{from_unix_micros, to_unix_micros};
use webhook_core::{
    Arrival, Bytes, Envelope, Event, Failure, KeptHeaders, Key, Position, RequestId, SourceName,
    Tenant, Text, Verdict, Version,
};

use super::scripts::unreadable;

pub(super) const RUNNING: u8 = 2;
pub(super) const REPLAY: u8 = 3;
const PARKED: u8 = 4;
/// The lines of finished events whose payloads have been pruned.
const WITHOUT_PAYLOAD: [u8; 2] = *b"kb";
const PROGRESS_SIZE: usize = 52;

const STATES: [(EventState, u8); 6] = [
    (EventState::Pending, b'p'),
    (EventState::Done, b'd'),
    (EventState::Stale, b's'),
    (EventState::Ignored, b'i'),
    (EventState::Dead, b'x'),
    (EventState::Dismissed, b'm'),
];

pub(super) fn letter_of(state: EventState) -> u8 {
    STATES.iter().find(|(named, _)| *named == state).map_or(0, |(_, letter)| *letter)
}

/// The letters under which the index lists the events in this state, or else all.
pub(super) fn shelves_of(state: Option<EventState>) -> impl Iterator<Item = u8> {
    let all = STATES.into_iter().chain([(EventState::Pending, b'r')]);
    all.filter(move |(named, _)| state.is_none_or(|it| it == *named)).map(|(_, letter)| letter)
}

fn state_of(letter: u8) -> Option<EventState> {
    STATES.iter().find(|(_, its)| *its == letter).map(|(state, _)| *state)
}

/// Stands for an event id in the index. Ids that share it are told apart by the filter.
pub(super) fn digest_of(event_id: &Text) -> Vec<u8> {
    Key::custom([event_id.as_bytes()]).as_bytes()[..8].to_vec()
}

pub(super) fn facts_of(arrival: &Arrival) -> Result<Vec<u8>, StoreError> {
    let too_long = |_| StoreError::not_done(StoreErrorKind::Refused, "a field is too long");
    let Arrival { envelope, payload, position, .. } = arrival;
    let mut facts = Vec::with_capacity(256);
    facts.extend(u32::try_from(payload.len()).map_err(too_long)?.to_be_bytes());
    for field in [
        envelope.source.as_str().as_bytes(),
        position.as_ref().map_or(&[], |at| at.object.as_bytes()),
        envelope.key.as_bytes(),
        envelope.tenant.as_str().as_bytes(),
        envelope.request_id.as_str().as_bytes(),
        &envelope.event_id.as_ref().map(digest_of).unwrap_or_default(),
        &position.and_then(|at| at.version).map(|it| it.to_bytes()).unwrap_or_default(),
    ] {
        facts.push(u8::try_from(field.len()).map_err(too_long)?);
        facts.extend(field);
    }
    let Envelope { event_id, delivery_id, event_type, content_type, query, .. } = envelope;
    let time = envelope.event_time.map(|time| to_unix_micros(time).to_be_bytes());
    let texts = [event_id, delivery_id, event_type, content_type, query];
    let texts = texts.into_iter().map(|text| text.as_ref().map(Text::as_bytes));
    for field in texts.chain([time.as_ref().map(|time| &time[..])]) {
        // One more than its length, so that zero can stand for a field that is absent.
        let length = field.map_or(0, |bytes| bytes.len() + 1);
        facts.extend(u32::try_from(length).map_err(too_long)?.to_be_bytes());
        facts.extend(field.unwrap_or_default());
    }
    facts.extend(envelope.headers.as_bytes());
    Ok(facts)
}

/// An event as a script read it.
pub(super) struct Record {
    pub(super) stamp: i64,
    /// A script that is given these bytes can tell whether the event has moved on.
    pub(super) progress: [u8; PROGRESS_SIZE],
    pub(super) entry: InboxEntry,
    /// Whether it is pending, not running and not due yet.
    pub(super) awaits_retry: bool,
    replayed_from: Option<EventState>,
    verdict: Verdict,
    extra_attempts: u32,
    waiting_since: SystemTime,
    position: Option<Position>,
}

impl Record {
    /// `sequence` makes the entry's number from its stamp.
    pub(super) fn read(
        [stamp, record, failures]: [&[u8]; 3],
        sequence: impl FnOnce(i64) -> i64,
        now: i64,
    ) -> Result<Self, StoreError> {
        let read = || {
            let stamp = Reader(stamp).number()?;
            Self::parse(stamp, sequence(stamp), Reader(record), Reader(failures), now)
        };
        read().ok_or_else(|| unreadable("event"))
    }

    fn parse(
        stamp: i64,
        sequence: i64,
        mut record: Reader<'_>,
        mut failures: Reader<'_>,
        now: i64,
    ) -> Option<Self> {
        let progress = record.array()?;
        let mut fields = Reader(&progress);
        let [state, line, replayed_from, verdict] = fields.array()?;
        let (attempts, extra_attempts) = (fields.count()?, fields.count()?);
        let (received_at, waiting_since, due) = (fields.time()?, fields.time()?, fields.number()?);
        let (envelope, position) = read_facts(record)?;

        let mut entry = InboxEntry::new(sequence, envelope, received_at);
        (entry.state, entry.attempts) = (state_of(state)?, attempts);
        let is_pending = entry.state == EventState::Pending;
        let is_waiting = is_pending && (line != RUNNING || due <= now);
        entry.next_attempt_at = is_waiting.then(|| from_unix_micros(due));
        entry.finished_at = (!is_pending).then(|| from_unix_micros(due));
        entry.has_payload = !WITHOUT_PAYLOAD.contains(&line);
        entry.waits_for_object = line == PARKED;
        entry.lacks_version = position.is_some_and(|at| at.version.is_none());
        while !failures.0.is_empty() {
            let (attempt, at, length) = (failures.count()?, failures.time()?, failures.count()?);
            let error = String::from_utf8_lossy(failures.bytes(length as usize)?);
            entry.failures.push(Failure::new(attempt, at, error));
        }
        Some(Self {
            stamp,
            progress,
            entry,
            awaits_retry: is_waiting && now < due,
            replayed_from: state_of(replayed_from),
            verdict: match verdict {
                b'n' => Verdict::Newer,
                b't' => Verdict::Tied,
                b's' => Verdict::Stale,
                _ => Verdict::Unordered,
            },
            extra_attempts,
            waiting_since,
            position,
        })
    }

    pub(super) fn into_leased(self, lease: Lease, payload: Bytes) -> LeasedEvent {
        let InboxEntry { envelope, received_at, attempts, failures, .. } = self.entry;
        let event = Event::new(envelope, payload, received_at)
            .with_attempt(attempts, failures)
            .with_verdict(self.verdict)
            .with_replayed_from(self.replayed_from);
        LeasedEvent {
            lease,
            event,
            step: attempts.saturating_sub(self.extra_attempts),
            has_former_version: false,
            position: self.position,
            waiting_since: self.waiting_since,
        }
    }
}

fn read_facts(mut facts: Reader<'_>) -> Option<(Envelope, Option<Position>)> {
    let _payload_size = facts.count()?;
    let (source, object, key) = (facts.name()?, facts.short()?, facts.short()?);
    let (tenant, request_id) = (facts.name()?, facts.name()?);
    let (_id_digest, version) = (facts.short()?, facts.short()?);
    let mut envelope = Envelope::new(
        key.try_into().ok()?,
        Tenant::from_stored(tenant),
        SourceName::from_stored(source),
        RequestId::from_stored(request_id),
    );
    let Envelope { event_id, delivery_id, event_type, content_type, query, .. } = &mut envelope;
    for text in [event_id, delivery_id, event_type, content_type, query] {
        *text = facts.optional()?.map(Text::from);
    }
    envelope.event_time = facts.optional()?.and_then(|time| Reader(time).time());
    envelope.headers = KeptHeaders::from_stored(facts.0.to_vec());
    let position = Key::try_from(object).map(|it| Position::new(it, Version::from_stored(version)));
    Some((envelope, position.ok()))
}

/// Takes fields off the front of stored bytes.
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

impl<'a> Reader<'a> {
    fn bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    pub(super) fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    pub(super) fn count(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub(super) fn number(&mut self) -> Option<i64> {
        self.array().map(i64::from_be_bytes)
    }

    pub(super) fn time(&mut self) -> Option<SystemTime> {
        self.number().map(from_unix_micros)
    }

    fn short(&mut self) -> Option<&'a [u8]> {
        let [length] = self.array()?;
        self.bytes(length.into())
    }

    fn name(&mut self) -> Option<&'a str> {
        str::from_utf8(self.short()?).ok()
    }

    fn optional(&mut self) -> Option<Option<&'a [u8]>> {
        match self.count()?.checked_sub(1) {
            Some(length) => self.bytes(length as usize).map(Some),
            None => Some(None),
        }
    }
}
