//! Compares what was acknowledged with what the handlers left. It reads none of our own tables.

use std::collections::{HashMap, HashSet};
use std::fmt;

use crate::entry;
use crate::paced::Damage;

/// One effect of a handler.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Row {
    pub(crate) number: u32,
    /// Whether the handler took it as its account's newest version.
    pub(crate) is_applied: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Audit {
    acknowledged: u32,
    lost: usize,
    twice: usize,
    backwards: usize,
    unfinished: u64,
    too_fast: usize,
    /// The events that have too few or too many receipts for their rows.
    wrong_receipts: usize,
    /// Handlers on Redis run at least once, so there a repeat is reported and is no failure.
    may_repeat: bool,
    /// After an upgrade, how many old events were sent again, and how many copies counted as new.
    copies: Option<(u32, usize)>,
}

impl Audit {
    /// Every event below `acknowledged` was, and `rows` are in the order of their writing.
    pub(crate) fn of_ledger(acknowledged: u32, rows: &[Row], unfinished: u64) -> Self {
        let mut writes = vec![0_usize; acknowledged as usize];
        let (mut versions, mut backwards) = (HashMap::new(), 0);
        for row in rows {
            if let Some(count) = writes.get_mut(row.number as usize) {
                *count += 1;
            }
            if row.is_applied {
                let before = versions.insert(entry::account(row.number), row.number);
                backwards += usize::from(before > Some(row.number));
            }
        }
        let lost = writes.iter().filter(|&&count| count == 0).count();
        let twice = writes.iter().map(|count| count.saturating_sub(1)).sum();
        let mut receipts = HashMap::<_, usize>::new();
        for number in rows.iter().filter_map(|row| row.number.checked_sub(entry::RECEIPTS)) {
            *receipts.entry(number).or_default() += 1;
        }
        let is_wrong = |&(number, rows): &(u32, &usize)| {
            receipts.get(&number).copied().unwrap_or(0)
                != usize::from(*rows > 0 && entry::has_receipt(number))
        };
        let wrong_receipts = (0..).zip(&writes).filter(is_wrong).count();
        Self {
            acknowledged,
            lost,
            twice,
            backwards,
            unfinished,
            too_fast: 0,
            wrong_receipts,
            may_repeat: false,
            copies: None,
        }
    }

    /// Adds what the ordered and the limited endpoint saw.
    pub(crate) fn with(self, Damage { lost, backwards, too_fast }: Damage) -> Self {
        Self { lost: self.lost + lost, backwards: self.backwards + backwards, too_fast, ..self }
    }

    pub(crate) fn of_inline(acknowledged: u32, handled: impl Iterator<Item = u32>) -> Self {
        let rows: Vec<_> = handled.map(|number| Row { number, is_applied: false }).collect();
        Self { may_repeat: true, wrong_receipts: 0, ..Self::of_ledger(acknowledged, &rows, 0) }
    }

    /// As [`Self::of_inline`], but a receipt that never ran is lost too.
    pub(crate) fn of_inbox(
        acknowledged: u32,
        handled: impl Iterator<Item = u32>,
        unfinished: u64,
    ) -> Self {
        let handled = Vec::from_iter(handled);
        let receipts: HashSet<_> =
            handled.iter().filter_map(|it| it.checked_sub(entry::RECEIPTS)).collect();
        let missing =
            (0..acknowledged).filter(|it| entry::has_receipt(*it) && !receipts.contains(it));
        let events = Self::of_inline(acknowledged, handled.into_iter());
        Self { lost: events.lost + missing.count(), unfinished, ..events }
    }

    /// Forwarding and delivering happen at least once too, but an old event must stay known.
    pub(crate) fn of_upgrade(
        acknowledged: u32,
        handled: Vec<u32>,
        unfinished: u64,
        copies: (u32, usize),
    ) -> Self {
        Self {
            unfinished,
            copies: Some(copies),
            ..Self::of_inline(acknowledged, handled.into_iter())
        }
    }

    pub(crate) fn acknowledged(&self) -> u32 {
        self.acknowledged
    }

    pub(crate) fn is_clean(&self) -> bool {
        self.lost + self.backwards + self.too_fast + self.wrong_receipts == 0
            && self.unfinished == 0
            && self.copies.is_none_or(|(_, taken_as_new)| taken_as_new == 0)
            && (self.may_repeat || self.twice == 0)
    }
}

impl fmt::Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            acknowledged,
            lost,
            twice,
            backwards,
            unfinished,
            too_fast,
            wrong_receipts,
            may_repeat,
            copies,
        } = self;
        write!(f, "{acknowledged} acknowledged, {lost} lost, ")?;
        match may_repeat {
            true => write!(f, "{twice} repeated, {unfinished} unfinished"),
            false => write!(
                f,
                "{twice} written twice, {backwards} out of order, {unfinished} unfinished, \
                 {too_fast} over the rate limit, {wrong_receipts} with wrong follow-ups"
            ),
        }?;
        copies.map_or(Ok(()), |(sent, new)| write!(f, ", {new} of {sent} old events taken as new"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_damage_is_counted() {
        let rows = [(1, true), (0, true), (3, true), (2, false), (4, true), (4, true)];
        let rows = rows.map(|(number, is_applied)| Row { number, is_applied });
        let audit = Audit::of_ledger(7, &rows, 3).to_string();
        assert!(
            audit.starts_with("7 acknowledged, 2 lost, 1 written twice, 1 out of order, 3 unf")
        );
    }

    #[test]
    fn a_follow_up_must_run_once_and_only_after_its_row() {
        let wrong = |numbers: &[u32]| {
            let rows = numbers.iter().map(|&number| Row { number, is_applied: false });
            Audit::of_ledger(5, &Vec::from_iter(rows), 0).wrong_receipts
        };
        let receipt = entry::RECEIPTS + 4;
        assert_eq!(
            [&[4, receipt][..], &[4], &[receipt], &[4, receipt, receipt]].map(wrong),
            [0, 1, 1, 1]
        );
    }

    #[test]
    fn an_inbox_may_lose_no_follow_up() {
        assert!(Audit::of_inbox(5, (0..5).chain([entry::RECEIPTS + 4; 2]), 0).is_clean());
        assert!(!Audit::of_inbox(5, 0..5, 0).is_clean());
    }

    #[test]
    fn an_upgrade_may_forget_no_old_event() {
        let audit = |taken_as_new| Audit::of_upgrade(2, vec![0, 1, 1], 0, (1, taken_as_new));
        assert!(audit(0).is_clean() && !audit(1).is_clean());
    }

    #[test]
    fn inline_mode_may_repeat_but_not_lose() {
        assert!(Audit::of_inline(2, [1, 0, 1].into_iter()).is_clean());
        assert!(!Audit::of_inline(2, [1, 1].into_iter()).is_clean());
    }
}
