//! The application: handlers that take their time, and fail in every way that one can.

use std::time::Duration;

use tokio::time::sleep;
use webhook_kit::testkit::{MemoryConnection, MemoryStore};
use webhook_kit::{Event, FollowUp, HandlerError, NewEvent, Publisher};

use crate::customers::{EVENT_TYPE, TENANT};
use crate::history::{Recorder, Step};
use crate::scenario::{HANDLER_TIMEOUT, LEASE, chance, up_to};
use crate::sources::RECEIPT;

#[derive(Clone)]
pub(crate) struct Application {
    pub(crate) node: usize,
    pub(crate) failure_rate: f64,
    pub(crate) publisher: Publisher<MemoryStore>,
    pub(crate) recorder: Recorder,
}

impl Application {
    /// Writes and publishes first, so that every failure has something to roll back.
    pub(crate) async fn post_entry(
        &self,
        event: Event,
        transaction: &mut MemoryConnection,
    ) -> Result<(), HandlerError> {
        let id = event.event_id().unwrap_or_default();
        transaction.write(id);
        let posted = NewEvent::new(EVENT_TYPE, event.payload().clone()).tenant(TENANT).id(id);
        self.publisher.publish_in(transaction, posted).await?;
        self.work_on(event).await
    }

    pub(crate) async fn send_receipt(
        &self,
        event: Event,
        left_by: u32,
    ) -> Result<(), HandlerError> {
        self.recorder.record(Step::FollowUpBegan { parent: event.envelope().parent(), left_by });
        sleep(up_to(LEASE / 2)).await;
        if chance(self.failure_rate) { Err("failed".into()) } else { Ok(()) }
    }

    pub(crate) async fn work_on(&self, event: Event) -> Result<(), HandlerError> {
        event.follow_up(FollowUp::new(RECEIPT, event.attempt()))?;
        let (payload, effect_key) = (event.payload().clone(), event.effect_key("effect"));
        let (node, event) = (self.node, event.event_id().unwrap_or_default().to_owned());
        self.recorder.record(Step::HandlerBegan {
            node,
            event: event.clone(),
            payload,
            effect_key,
        });
        sleep(up_to(if chance(0.2) { LEASE * 3 / 2 } else { LEASE / 10 })).await;
        if !chance(self.failure_rate) {
            self.recorder.record(Step::HandlerSucceeded { event });
            return Ok(());
        }
        let error = match fastrand::u8(0..10) {
            0 => {
                self.recorder.record(Step::HandlerRejected { event });
                return Err(HandlerError::reject("never valid"));
            }
            1 | 2 => {
                self.recorder.record(Step::HandlerPanicked { event });
                // A panic that prints nothing.
                std::panic::resume_unwind(Box::new(()));
            }
            3 => {
                sleep(HANDLER_TIMEOUT).await;
                "too late".into()
            }
            4 => HandlerError::retry_after(up_to(Duration::from_secs(3)), "not yet"),
            5 => HandlerError::postpone(up_to(Duration::from_secs(3)), "limited"),
            _ => "failed".into(),
        };
        self.recorder.record(Step::HandlerFailed { event });
        Err(error)
    }
}
