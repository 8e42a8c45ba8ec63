//! Opens the ports and the store that a configuration names, and runs them.

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::generation::{Base, Generation, Work};
use super::health;
use super::metrics::Metrics;
use super::reload::{Cause, Files, Reloads};
use crate::config::Config;
use crate::listener::{Face, Listener};
use crate::store;

/// A server that has its ports and its store, and has yet to run.
pub(crate) struct Server {
    public: Listener,
    admin: Option<Listener>,
    present: Present,
    work: Work,
}

/// What is being served.
struct Present {
    base: Base,
    config: Config,
    public: Face,
    admin: Face,
}

impl Server {
    /// Checks all that can be checked, and only then migrates the store. So a start that is refused
    /// leaves the processes of an earlier release serving.
    pub(crate) async fn open(config: Config) -> anyhow::Result<Self> {
        let (settings, plan) = (config.store()?, config.plan()?);
        let public = plan.address.bind(plan.connections)?;
        let admin = plan.admin.as_ref().map(|admin| admin.address.bind(plan.connections));
        let admin = admin.transpose().map_err(|invalid| invalid.within("admin"))?;
        // This installs the recorder, so it comes before every part that counts.
        let metrics = admin.as_ref().map(|_| Metrics::install()).transpose()?;
        let store = store::connect(&settings).await?;

        let health = health::routes(store.claims.clone());
        let base = Base { store, limits: config.limits.requests(), health, metrics };
        let generation = Generation::new(&base, &config, plan).await?;
        base.store.migrate(&settings).await?;
        base.store.check_health(&settings).await?;
        match config.dispatches() {
            Some(true) => tracing::info!("sending what is published"),
            None if admin.is_some() && base.store.sql.is_some() => {
                tracing::info!("this process sends nothing; to send, add [delivery]");
            }
            _ => {}
        }

        let admin_face = admin.as_ref().map(Listener::face).unwrap_or_default();
        let present = Present { base, config, public: public.face(), admin: admin_face };
        Ok(Self { work: present.show(generation), public, admin, present })
    }

    pub(crate) fn url(&self) -> String {
        self.public.url()
    }

    pub(crate) fn admin_url(&self) -> Option<String> {
        self.admin.as_ref().map(Listener::url)
    }

    /// Serves until `stop`. Then each part finishes or releases what it holds.
    pub(crate) async fn run(
        self,
        stop: CancellationToken,
        mut reloads: Option<Reloads>,
    ) -> anyhow::Result<()> {
        if let Some(url) = self.admin_url() {
            let offer = if self.work.has_inbox { "API, /ui and /metrics" } else { "/metrics" };
            tracing::info!("admin at {url} ({offer})");
        }
        tracing::info!("listening on {}", self.url());

        let Self { public, admin, mut present, mut work } = self;
        let (closed, mut generations) = (CancellationToken::new(), JoinSet::new());
        let listening = async {
            // They have tasks of their own, because a reload blocks this one while it reads files.
            let listeners = admin.into_iter().chain([public]);
            JoinSet::from_iter(listeners.map(|it| it.serve(stop.clone()))).join_all().await;
            closed.cancel();
        };
        let working = async {
            let mut outcome = Ok(());
            loop {
                let retired = CancellationToken::new();
                generations.spawn(work.run(stop.clone(), retired.clone(), closed.clone()));
                let reloading = stop.run_until_cancelled(present.next(reloads.as_mut()));
                let mut reloading = std::pin::pin!(reloading);
                let next = loop {
                    tokio::select! {
                        next = &mut reloading => break next,
                        // A generation that fails has cancelled `stop`, unless it has panicked.
                        Some(ended) = generations.join_next() => {
                            outcome = outcome.and(flatten(ended).inspect_err(|_| stop.cancel()));
                        }
                    }
                };
                let Some(next) = next else { break };
                retired.cancel();
                work = next;
            }
            while let Some(ended) = generations.join_next().await {
                outcome = outcome.and(flatten(ended));
            }
            outcome
        };
        tokio::join!(listening, working).1
    }
}

impl Present {
    fn show(&self, Generation { public, admin, work }: Generation) -> Work {
        self.public.show(public.0, public.1);
        self.admin.show(admin.0, admin.1);
        work
    }

    /// Waits for a reload that succeeds, and answers with its work, whose routes are already served.
    async fn next(&mut self, reloads: Option<&mut Reloads>) -> Work {
        let Some(reloads) = reloads else { return std::future::pending().await };
        loop {
            let cause = reloads.next().await;
            match self.reload(cause, reloads).await {
                Ok(work) => {
                    tracing::info!(?cause, "reloaded");
                    return work;
                }
                Err(error) => tracing::error!("the reload failed, and changed nothing: {error:#}"),
            }
        }
    }

    async fn reload(&mut self, cause: Cause, reloads: &mut Reloads) -> anyhow::Result<Work> {
        let edited = reloads.edited(cause, &self.config)?;
        let config = edited.as_ref().unwrap_or(&self.config);
        let files = Files::of(config);
        let generation = Generation::new(&self.base, config, config.plan()?).await?;
        reloads.watch(files);
        if let Some(config) = edited {
            self.config = config;
        }
        Ok(self.show(generation))
    }
}

fn flatten(
    ended: Result<Result<(), webhook_kit::RunError>, tokio::task::JoinError>,
) -> anyhow::Result<()> {
    Ok(ended??)
}
