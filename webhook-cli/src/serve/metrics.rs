//! The Prometheus recorder behind `GET /metrics`.

use std::time::Duration;

use metrics_exporter_prometheus::{BuildError, Matcher, PrometheusBuilder, PrometheusHandle};
use tokio::time::sleep;

/// In seconds, from a commit on a fast disk to a call that times out.
const LATENCIES: &[f64] =
    &[0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 10., 30.];
/// In seconds, up to the three days for which providers retry.
const AGES: &[f64] =
    &[0.01, 0.1, 0.5, 1., 5., 15., 60., 300., 1_800., 3_600., 21_600., 86_400., 259_200.];
const RETRY_NUMBERS: &[f64] = &[0., 1., 2., 3., 5., 10.];
const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);

/// The process's recorder.
#[derive(Clone)]
pub(super) struct Metrics(PrometheusHandle);

impl Metrics {
    /// Call it before making the parts that count, which keep the recorder that they find.
    pub(super) fn install() -> Result<Self, BuildError> {
        let handle = PrometheusBuilder::new()
            .set_buckets(LATENCIES)?
            .set_buckets_for_metric(Matcher::Suffix("_age_seconds".into()), AGES)?
            .set_buckets_for_metric(Matcher::Suffix("_lag_seconds".into()), AGES)?
            .set_buckets_for_metric(Matcher::Suffix("_retry_number".into()), RETRY_NUMBERS)?
            .install_recorder()?;
        webhook_kit::describe_metrics();
        tokio::spawn(keep_up(handle.clone()));
        Ok(Self(handle))
    }

    pub(super) fn render(&self) -> String {
        self.0.render()
    }
}

/// Folds samples into their buckets, for ever. They would pile up while nobody scrapes.
async fn keep_up(metrics: PrometheusHandle) {
    loop {
        sleep(UPKEEP_INTERVAL).await;
        metrics.run_upkeep();
    }
}
