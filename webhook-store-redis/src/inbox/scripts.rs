//! The inbox's scripts, and how to run them.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use futures_util::future::join_all;
use redis::{Arg, Cmd, FromRedisValue, ToRedisArgs};
use webhook_core::store::{StoreError, StoreErrorKind};

use super::Partitions;
use crate::connection::Request;
use crate::error::code_of;

/// The most events that one script works on. Redis serves nobody else meanwhile.
pub(super) const STEPS: usize = 128;
/// A script takes no further event once its payloads add up to this.
pub(super) const BYTES: usize = 1 << 20;

pub(super) struct Script {
    source: &'static str,
    hash: String,
}

/// Each script is a line of flags, `partition.lua`, and the files that it names.
macro_rules! scripts {
    ($($name:ident = $flags:literal, $($file:literal),+;)+) => {$(
        pub(super) static $name: LazyLock<Script> = LazyLock::new(|| {
            let source = concat!(
                "#!lua", $flags, "\n",
                include_str!("lua/partition.lua"),
                $(include_str!(concat!("lua/", $file, ".lua"))),+
            );
            Script { source, hash: redis::Script::new(source).get_hash().to_owned() }
        });
    )+};
}

// Only accepting is refused when memory is full. All else helps to free it, or to see why.
scripts! {
    ACCEPT = "", "events", "admit", "accept";
    LEASE = " flags=allow-oom", "events", "family", "payloads", "pace", "judge", "lease";
    EXTEND = " flags=allow-oom", "events", "extend";
    SETTLE = " flags=allow-oom", "events", "admit", "family", "payloads", "settle";
    GATE = " flags=allow-oom", "pace", "gate";
    PAUSE = " flags=allow-oom", "pause";
    REVISE = " flags=allow-oom", "events", "revise";
    PRUNE = " flags=allow-oom", "events", "family", "payloads", "remove", "prune";
    ERASE = " flags=allow-oom", "events", "family", "payloads", "remove", "erase";
    ERASE_MARKS = " flags=allow-oom", "erase_marks";
    CHANGE_RECORDS = " flags=allow-oom", "records", "change_records";
    REMOVE_RECORDS = " flags=allow-oom", "records", "remove_records";
    SAVE_TALLIES = " flags=allow-oom", "save_tallies";
    PRUNE_TALLIES = " flags=allow-oom", "prune_tallies";
    PEEK = " flags=no-writes", "peek";
    SCAN = " flags=no-writes", "scan";
    FIND = " flags=no-writes", "events", "family", "payloads", "find";
    COUNT = " flags=no-writes", "count";
    CENSUS = " flags=no-writes", "census";
    SUMMARY = " flags=no-writes", "events", "summary";
    MEMBERS = " flags=no-writes", "members";
    SUBJECTS = " flags=no-writes", "subjects";
    READ_RECORDS = " flags=no-writes", "records", "read_records";
}

/// One run of a script on one partition.
pub(super) struct Call {
    script: &'static Script,
    partition: usize,
    command: Cmd,
    /// Whether the write must reach the replicas or the disk, if the store is told to wait for that.
    pub(super) is_awaited: bool,
}

impl Call {
    pub(super) fn arg(&mut self, argument: impl ToRedisArgs) -> &mut Self {
        self.command.arg(argument);
        self
    }

    pub(super) fn with(mut self, arguments: impl ToRedisArgs) -> Self {
        self.command.arg(arguments);
        self
    }
}

/// A script's answer, and the time on its server.
pub(super) struct Reply<T> {
    pub(super) now: i64,
    pub(super) answer: T,
}

impl Partitions {
    pub(super) fn call(&self, script: &'static Script, partition: usize) -> Call {
        self.call_with_keys(script, partition, &[])
    }

    pub(super) fn call_with_keys(
        &self,
        script: &'static Script,
        partition: usize,
        more_keys: &[String],
    ) -> Call {
        let keys = self.layout.keys(partition);
        let mut command = redis::cmd("EVALSHA");
        command.arg(&script.hash).arg(keys.len() + more_keys.len()).arg(keys).arg(more_keys);
        command.arg(self.clock_shift.load(Relaxed)).arg(self.lookout.is_watching());
        Call { script, partition, command, is_awaited: false }
    }

    pub(super) async fn run<T: FromRedisValue>(&self, call: Call) -> Result<Reply<T>, StoreError> {
        let Call { script, partition, command, is_awaited } = call;
        let waiting = self.waiting.as_ref().filter(|_| is_awaited);
        let send = |request| async move {
            match waiting {
                Some(waiting) => waiting.send(request).await,
                None => self.link.send(request, None).await,
            }
        };
        let request = Arc::new(Request { command, then: waiting.map(|it| it.command()) });
        let (now, answer, heads) = match send(Arc::clone(&request)).await {
            Err(error) if code_of(&error) == Some("NOSCRIPT") => {
                let command = with_source(&request.command, script.source);
                let again = send(Arc::new(Request { command, then: request.then.clone() })).await;
                again
                    .map_err(|last| if error.may_have_happened() { in_doubt(last) } else { last })?
            }
            reply => reply?,
        };
        self.lookout.note(partition, now, heads);
        Ok(Reply { now, answer })
    }

    pub(super) async fn ask<T: FromRedisValue>(&self, call: Call) -> Result<T, StoreError> {
        Ok(self.run(call).await?.answer)
    }

    /// Runs a script on every partition at once.
    pub(super) async fn ask_all<T: FromRedisValue>(
        &self,
        call: impl Fn(usize) -> Call,
    ) -> Result<Vec<T>, StoreError> {
        all(Vec::from_iter((0..self.layout.partitions()).map(|at| self.ask(call(at))))).await
    }

    /// Runs a script that answers with a page of names after a given one, until it has given them all.
    /// The time is the first page's.
    pub(super) async fn walk<T: FromRedisValue>(
        &self,
        script: &'static Script,
        partition: usize,
    ) -> Result<Reply<Vec<(String, T)>>, StoreError> {
        const NAMES: usize = 64;
        let page = |after: &str| self.run(self.call(script, partition).with((after, NAMES)));
        let mut whole: Reply<Vec<(String, T)>> = page("").await?;
        let mut found = whole.answer.len();
        while let Some(next) = whole.answer.last().filter(|_| found == NAMES).map(|it| page(&it.0))
        {
            let more = next.await?.answer;
            found = more.len();
            whole.answer.extend(more);
        }
        Ok(whole)
    }

    /// Gives each item to a script on its partition, and answers for each, in order. Partitions work
    /// at the same time. Within one, the items are cut into short scripts.
    pub(super) async fn spread<I>(
        &self,
        items: &[I],
        order: Order,
        weigh: impl Fn(&I) -> Weight,
        call: impl Fn(usize, &[&I]) -> Call,
    ) -> Result<Vec<u8>, StoreError> {
        let mut parts = BTreeMap::<usize, Vec<Part>>::new();
        for (place, item) in items.iter().enumerate() {
            let Weight { partition, events, bytes } = weigh(item);
            let own = parts.entry(partition).or_default();
            match own.last_mut().filter(|it| it.events + events <= STEPS && it.bytes < BYTES) {
                Some(part) => {
                    part.places.push(place);
                    (part.events, part.bytes) = (part.events + events, part.bytes + bytes);
                }
                None => own.push(Part { places: vec![place], events, bytes }),
            }
        }
        let mut lines = Vec::new();
        for (partition, own) in &parts {
            let chosen = |part: &Part| Vec::from_iter(part.places.iter().map(|at| &items[*at]));
            let calls = own.iter().map(|part| call(*partition, &chosen(part)));
            match order {
                Order::Kept => lines.push(self.ask_in_turn(calls.collect())),
                Order::Any => lines.extend(calls.map(|call| self.ask_in_turn(vec![call]))),
            }
        }
        let found = all(lines).await?;
        let mut answers = vec![0; items.len()];
        let places = parts.values().flatten().flat_map(|part| &part.places);
        places.zip(found.concat()).for_each(|(place, answer)| answers[*place] = answer);
        Ok(answers)
    }

    async fn ask_in_turn(&self, calls: Vec<Call>) -> Result<Vec<u8>, StoreError> {
        let mut answers = Vec::new();
        for call in calls {
            let more = self.ask::<Vec<u8>>(call).await;
            answers.extend(if answers.is_empty() { more? } else { more.map_err(in_doubt)? });
        }
        Ok(answers)
    }
}

/// Whether one partition's scripts must wait for each other. Those that need not can share an fsync.
#[derive(Clone, Copy)]
pub(super) enum Order {
    Kept,
    Any,
}

/// Where an item of [`Partitions::spread`] goes, and how much work it is.
pub(super) struct Weight {
    pub(super) partition: usize,
    pub(super) events: usize,
    pub(super) bytes: usize,
}

struct Part {
    places: Vec<usize>,
    events: usize,
    bytes: usize,
}

/// Runs all the calls to their ends. If one of several fails, the others may have happened.
pub(super) async fn all<T>(
    calls: Vec<impl Future<Output = Result<T, StoreError>>>,
) -> Result<Vec<T>, StoreError> {
    let is_alone = calls.len() == 1;
    let answers: Result<_, _> = join_all(calls).await.into_iter().collect();
    answers.map_err(|error| if is_alone { error } else { in_doubt(error) })
}

fn in_doubt(error: StoreError) -> StoreError {
    StoreError::in_doubt(error.kind(), error.inner().to_string())
}

pub(super) fn unreadable(what: &str) -> StoreError {
    StoreError::in_doubt(StoreErrorKind::Misconfigured, format!("Redis holds an unreadable {what}"))
}

/// The same call with the script's text in place of its hash, which also fills the server's cache.
fn with_source(by_hash: &Cmd, source: &str) -> Cmd {
    let mut eval = redis::cmd("EVAL");
    eval.arg(source);
    for argument in by_hash.args_iter().skip(2) {
        if let Arg::Simple(bytes) = argument {
            eval.arg(bytes);
        }
    }
    eval
}
