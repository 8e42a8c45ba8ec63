//! What every row works with: the options, the rounds, and the results so far.

use std::cell::RefCell;
use std::fmt::{Debug, Display};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::options::Options;
use crate::programs::Programs;
use crate::report::{self, Figure, Line};

/// The longest wait for work that should be nearly done.
pub(crate) const PATIENCE: Duration = Duration::from_secs(180);

pub(crate) struct Bench {
    pub(crate) options: Options,
    pub(crate) programs: Programs,
    began: Instant,
    lines: RefCell<Vec<Line>>,
    failures: RefCell<Vec<String>>,
}

/// Every round's result for every contender.
pub(crate) struct Samples<C, T>(Vec<(C, T)>);

impl Bench {
    pub(crate) fn prepare(options: Options) -> Result<Self> {
        Ok(Self {
            programs: Programs::prepare(&options)?,
            options,
            began: Instant::now(),
            lines: RefCell::default(),
            failures: RefCell::default(),
        })
    }

    /// Measures each contender once a round. They take turns at going first.
    pub(crate) async fn alternate<C: Copy + Debug, T: Debug>(
        &self,
        contenders: &[C],
        measure: impl AsyncFn(C) -> Result<T>,
    ) -> Result<Samples<C, T>> {
        let (mut order, mut samples) = (contenders.to_vec(), Vec::new());
        for round in 1..=self.options.rounds {
            for &contender in &order {
                let sample = measure(contender).await.with_context(|| format!("{contender:?}"))?;
                let rounds = self.options.rounds;
                self.progress(format_args!("round {round}/{rounds} {contender:?}: {sample:.2?}"));
                samples.push((contender, sample));
            }
            order.rotate_left(1);
        }
        Ok(Samples(samples))
    }

    pub(crate) fn progress(&self, news: impl Display) {
        let seconds = self.began.elapsed().as_secs();
        eprintln!("[{:02}:{:02}] {news}", seconds / 60, seconds % 60);
    }

    pub(crate) fn report(&self, line: Line) {
        self.progress(&line);
        self.lines.borrow_mut().push(line);
    }

    pub(crate) fn report_failure(&self, failure: String) {
        self.progress(&failure);
        self.failures.borrow_mut().push(failure);
    }

    pub(crate) fn print_table(&self) {
        let Options { rounds, seconds, scale, .. } = self.options;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let build = if cfg!(debug_assertions) { "an unoptimised" } else { "a release" };
        println!("Medians, with the lowest and highest sample in brackets, of {build} build.");
        println!(
            "Cores: {cores}. Options: `--rounds {rounds} --seconds {seconds} --scale {scale}`.\n"
        );
        println!("{}", report::HEAD);
        self.lines.borrow().iter().for_each(|line| println!("{line}"));
        self.failures.borrow().iter().for_each(|failure| println!("\n{failure}"));
    }
}

impl<C: PartialEq, T> Samples<C, T> {
    pub(crate) fn figure(&self, of: C, unit: &'static str, read: impl Fn(&T) -> f64) -> Figure {
        let own = self.0.iter().filter(|(contender, _)| *contender == of);
        Figure::new(own.map(|(_, sample)| read(sample)), unit)
    }
}

impl<C: PartialEq> Samples<C, f64> {
    pub(crate) fn of(&self, contender: C, unit: &'static str) -> Figure {
        self.figure(contender, unit, |&sample| sample)
    }
}

/// Asks until the answer is yes.
pub(crate) async fn wait_until(
    what: &str,
    mut holds: impl AsyncFnMut() -> Result<bool>,
) -> Result<()> {
    let asking = async {
        while !holds().await? {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    };
    let answer = tokio::time::timeout(PATIENCE, asking).await;
    answer.with_context(|| format!("waited {PATIENCE:?} until {what}"))?
}
