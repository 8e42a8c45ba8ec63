//! The tenants' names, kept as records.
//!
//! A profile is filed under its id, and two kinds of claim lead to it: one for its tenant, and one
//! for its uid. A claim counts only while the profile that it names agrees with it. A writer first
//! reserves its claims for a short time, and then saves them with the profile in one call. So a crash
//! at any point leaves nothing that keeps a name from others.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};
use webhook_core::store::{Outbox, RecordChange, RecordPage};
use webhook_core::{ConfigError, Key, Tenant};

use super::SendError;
use super::endpoints::check_metadata;
use crate::{lock, new_id};

const PROFILES: &str = "tenant/";
const ID_PREFIX: &str = "app_";
const MAX_NAME_BYTES: usize = 1_024;
const MAX_UID_BYTES: usize = 256;

/// How a reservation's value starts, how long it lasts, and how long others wait for it to end.
const RESERVED: &str = "reserved ";
const RESERVATION: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(20);

/// How long [`Directory::tenant_of`] goes by one reading. Whoever frees a name waits this long, so
/// no process still uses the name once that call has returned.
const MEMORY: Duration = Duration::from_millis(500);
const MOST_REMEMBERED: usize = 10_000;

/// What is said about a tenant. It is stored in clear.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TenantDetails {
    /// What people call it, in 1 to 1,024 bytes.
    pub name: String,
    /// A handle that finds it, of up to 256 bytes. Unlike the tenant, it can be changed.
    pub uid: Option<String>,
    /// Names and values of your choice: at most 64, of 4 KiB in all.
    pub metadata: BTreeMap<String, String>,
}

impl TenantDetails {
    /// This name, with no uid or metadata. It is checked when it is saved.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Checks them, as saving them does.
    pub fn validate(&self) -> Result<(), ConfigError> {
        let is_bad = |uid: &str| {
            !(1..=MAX_UID_BYTES).contains(&uid.len())
                || uid.contains(char::is_control)
                || uid.starts_with(ID_PREFIX)
        };
        if self.name.trim().is_empty() || self.name.len() > MAX_NAME_BYTES {
            return Err(ConfigError::new("a name must be 1 to 1,024 bytes"));
        } else if self.uid.as_deref().is_some_and(is_bad) {
            return Err(ConfigError::new(
                "a uid must be 1 to 256 bytes with no control characters, and not start with app_",
            ));
        }
        check_metadata(&self.metadata)
    }
}

/// A tenant as the [`Directory`] has it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TenantProfile {
    /// `app_` and 27 to 32 letters and digits. Those that are made here rise with time.
    pub id: String,
    /// The tenant that its records carry.
    pub tenant: Tenant,
    /// What is said about it.
    pub details: TenantDetails,
    /// When it was added.
    pub created_at: SystemTime,
    /// When its details last changed.
    pub updated_at: SystemTime,
}

impl TenantProfile {
    fn to_stored(&self) -> String {
        let Self { id, tenant, details, created_at, updated_at } = self;
        serde_json::json!((id, tenant.as_str(), details, created_at, updated_at)).to_string()
    }

    fn from_stored(text: &str) -> Option<Self> {
        let (id, tenant, details, created_at, updated_at): (_, String, _, _, _) =
            serde_json::from_str(text).ok()?;
        Some(Self { id, tenant: Tenant::from_stored(&tenant), details, created_at, updated_at })
    }

    /// A change to one of its records, which are erased with its tenant.
    fn change(&self, name: &str, old: Option<&str>, new: Option<&str>) -> RecordChange {
        RecordChange { tenant: Some(self.tenant.clone()), ..RecordChange::new(name, old, new) }
    }
}

/// A name that one profile at most can have.
#[derive(Clone, Copy)]
enum Claim<'a> {
    Tenant(&'a Tenant),
    Uid(&'a str),
}

impl Claim<'_> {
    fn record(self) -> String {
        match self {
            Self::Tenant(tenant) => format!("tenant-of/{}", Key::custom([tenant.as_str()])),
            Self::Uid(uid) => format!("tenant-uid/{}", Key::custom([uid])),
        }
    }

    fn is_of(self, profile: &TenantProfile) -> bool {
        match self {
            Self::Tenant(tenant) => profile.tenant == *tenant,
            Self::Uid(uid) => profile.details.uid.as_deref() == Some(uid),
        }
    }
}

enum Reservation {
    /// The change that makes it last.
    Made(RecordChange),
    HeldBy(TenantProfile),
}

struct Reading {
    tenant: Tenant,
    asked_at: Instant,
    is_being_renewed: bool,
}

impl Reading {
    /// The tenant, unless the caller must read it again. One caller does so early, or under load all
    /// of them would at once when it expires.
    fn take(&mut self) -> Option<Tenant> {
        let age = self.asked_at.elapsed();
        let renews = age > MEMORY / 2 && !std::mem::replace(&mut self.is_being_renewed, true);
        (age < MEMORY && !renews).then(|| self.tenant.clone())
    }
}

/// The tenants that have a name. `Endpoints` hands it out. A tenant needs none to send or receive.
#[derive(Clone)]
pub struct Directory {
    store: Arc<dyn Outbox>,
    remembered: Arc<Mutex<HashMap<String, Reading>>>,
}

impl Directory {
    pub(super) fn new(store: Arc<dyn Outbox>) -> Self {
        Self { store, remembered: Arc::default() }
    }

    /// This tenant's profile.
    pub async fn get(&self, tenant: &Tenant) -> Result<Option<TenantProfile>, SendError> {
        self.holder(Claim::Tenant(tenant)).await
    }

    /// The profile that has this id or uid.
    pub async fn find(&self, id_or_uid: &str) -> Result<Option<TenantProfile>, SendError> {
        match id_or_uid.starts_with(ID_PREFIX) {
            true => self.by_id(id_or_uid).await,
            false => self.holder(Claim::Uid(id_or_uid)).await,
        }
    }

    /// The tenant of what [`Directory::find`] finds. It is cheap enough to ask for every event.
    pub async fn tenant_of(&self, id_or_uid: &str) -> Result<Option<Tenant>, SendError> {
        let known = lock(&self.remembered).get_mut(id_or_uid).and_then(Reading::take);
        if known.is_some() {
            return Ok(known);
        }
        let asked_at = Instant::now();
        let Some(profile) = self.find(id_or_uid).await? else { return Ok(None) };
        let mut remembered = lock(&self.remembered);
        if remembered.len() >= MOST_REMEMBERED {
            remembered.clear();
        }
        let reading = Reading { tenant: profile.tenant.clone(), asked_at, is_being_renewed: false };
        remembered.insert(id_or_uid.to_owned(), reading);
        Ok(Some(profile.tenant))
    }

    /// Up to `limit` profiles past the one with this id, which need not exist any more.
    pub async fn list(
        &self,
        past: Option<&str>,
        is_newest_first: bool,
        limit: usize,
    ) -> Result<Vec<TenantProfile>, SendError> {
        if past.is_some_and(|id| !Self::is_id(id)) {
            return Err(ConfigError::new("this is not a place that an earlier page gave").into());
        }
        let (prefix, past) = (PROFILES.to_owned(), past.map(profile_record));
        let page = RecordPage { prefix, past, is_descending: is_newest_first, limit };
        let found = self.store.records_page(&page).await?;
        Ok(found.iter().filter_map(|(_, text)| TenantProfile::from_stored(text)).collect())
    }

    /// Whether this has the form of a profile's [id](TenantProfile::id).
    pub fn is_id(text: &str) -> bool {
        let rest = text.strip_prefix(ID_PREFIX).unwrap_or_default();
        (27..=32).contains(&rest.len()) && rest.bytes().all(|byte| byte.is_ascii_alphanumeric())
    }

    /// Adds a new tenant under this [id](TenantProfile::id). Repeated with the same id, it changes
    /// nothing.
    ///
    /// The tenant is the uid, or else the id: if there is no uid, or if another profile has that
    /// tenant because its own uid was changed.
    pub async fn add(&self, id: &str, details: TenantDetails) -> Result<TenantProfile, SendError> {
        if !Self::is_id(id) {
            return Err(
                ConfigError::new("a tenant's id is app_ and 27 to 32 letters and digits").into()
            );
        }
        details.validate()?;
        if let Some(earlier) = self.by_id(id).await? {
            return Ok(earlier);
        }
        let mut claims = Vec::new();
        if let Some(uid) = &details.uid {
            match self.reserve(Claim::Uid(uid), id).await? {
                Reservation::Made(claim) => claims.push(claim),
                Reservation::HeldBy(other) => return Err(SendError::TenantUidTaken(other.tenant)),
            }
        }
        let preferred = details.uid.as_deref().and_then(|uid| Tenant::new(uid).ok());
        for tenant in preferred.into_iter().chain([Tenant::from_stored(id)]) {
            if let Reservation::Made(claim) = self.reserve(Claim::Tenant(&tenant), id).await? {
                claims.push(claim);
                return self.create(id, tenant, details, claims).await;
            }
        }
        Err(SendError::Contended)
    }

    /// This tenant's profile. If it has none, it gets one with the tenant as its name, and as its uid
    /// too where that is free.
    pub async fn enrol(&self, tenant: &Tenant) -> Result<TenantProfile, SendError> {
        let (id, name) = (new_id("app"), tenant.to_string());
        let mut details = TenantDetails::new(name.clone());
        details.validate()?;
        if let Some(known) = self.get(tenant).await? {
            return Ok(known);
        }
        // The uid comes first, as in `add`, so that two writers never wait for each other.
        let mut claims = Vec::new();
        if !name.starts_with(ID_PREFIX)
            && let Reservation::Made(claim) = self.reserve(Claim::Uid(&name), &id).await?
        {
            details.uid = Some(name);
            claims.push(claim);
        }
        match self.reserve(Claim::Tenant(tenant), &id).await? {
            Reservation::Made(claim) => claims.push(claim),
            Reservation::HeldBy(known) => return self.release(claims).await.map(|()| known),
        }
        self.create(&id, tenant.clone(), details, claims).await
    }

    /// Changes the details of the profile that has this id, if there is one.
    pub async fn update(
        &self,
        id: &str,
        change: impl Fn(&mut TenantDetails),
    ) -> Result<Option<TenantProfile>, SendError> {
        let (record, began) = (profile_record(id), Instant::now());
        while began.elapsed() < PATIENCE {
            let Some(old) = self.by_id(id).await? else { return Ok(None) };
            let mut new = TenantProfile { updated_at: self.store.now().await?, ..old.clone() };
            change(&mut new.details);
            new.details.validate()?;
            let (before, after) = (old.to_stored(), new.to_stored());
            let mut changes = vec![new.change(&record, Some(&before), Some(&after))];
            let is_renamed = new.details.uid != old.details.uid;
            if let Some(uid) = new.details.uid.as_deref().filter(|_| is_renamed) {
                match self.reserve(Claim::Uid(uid), id).await? {
                    Reservation::Made(claim) => changes.push(owned_by(&new.tenant, claim)),
                    Reservation::HeldBy(same) if same.id == id => continue,
                    Reservation::HeldBy(it) => return Err(SendError::TenantUidTaken(it.tenant)),
                }
            }
            if self.store.change_records(&changes).await?.first() == Some(&Some(after)) {
                if is_renamed {
                    self.outwait_memory().await;
                }
                return Ok(Some(new));
            }
        }
        Err(SendError::Contended)
    }

    /// Waits until no process goes by a name that was freed before this call, as erasing its tenant
    /// frees it.
    pub async fn outwait_memory(&self) {
        sleep(MEMORY).await;
    }

    async fn create(
        &self,
        id: &str,
        tenant: Tenant,
        details: TenantDetails,
        claims: Vec<RecordChange>,
    ) -> Result<TenantProfile, SendError> {
        let (id, now) = (id.to_owned(), self.store.now().await?);
        let new = TenantProfile { id, tenant, details, created_at: now, updated_at: now };
        let mut changes = Vec::from_iter(claims.into_iter().map(|it| owned_by(&new.tenant, it)));
        changes.push(new.change(&profile_record(&new.id), None, Some(&new.to_stored())));
        self.store.change_records(&changes).await?;
        Ok(new)
    }

    async fn reserve(&self, claim: Claim<'_>, id: &str) -> Result<Reservation, SendError> {
        let (record, ours, began) = (claim.record(), format!("{RESERVED}{id}"), Instant::now());
        let mut seen = self.read(&record).await?;
        while seen.as_ref() != Some(&ours) {
            if began.elapsed() > PATIENCE {
                return Err(SendError::Contended);
            } else if seen.as_ref().is_some_and(|value| value.starts_with(RESERVED)) {
                sleep(POLL).await;
                seen = self.read(&record).await?;
            } else if let Some(holder) = self.backer(claim, seen.as_deref()).await? {
                return Ok(Reservation::HeldBy(holder));
            } else {
                let change = RecordChange::new(&record, seen.as_deref(), Some(&ours));
                seen = change.lasting(RESERVATION).make(&*self.store).await?;
            }
        }
        Ok(Reservation::Made(RecordChange::new(&record, Some(&ours), Some(id))))
    }

    async fn release(&self, claims: Vec<RecordChange>) -> Result<(), SendError> {
        for claim in claims {
            RecordChange { value: None, ..claim }.make(&*self.store).await?;
        }
        Ok(())
    }

    async fn holder(&self, claim: Claim<'_>) -> Result<Option<TenantProfile>, SendError> {
        self.backer(claim, self.read(&claim.record()).await?.as_deref()).await
    }

    /// The profile that a claim's value names, if it agrees with the claim.
    async fn backer(
        &self,
        claim: Claim<'_>,
        value: Option<&str>,
    ) -> Result<Option<TenantProfile>, SendError> {
        Ok(self.by_id(value.unwrap_or_default()).await?.filter(|profile| claim.is_of(profile)))
    }

    async fn by_id(&self, id: &str) -> Result<Option<TenantProfile>, SendError> {
        if !Self::is_id(id) {
            return Ok(None);
        }
        Ok(self.read(&profile_record(id)).await?.as_deref().and_then(TenantProfile::from_stored))
    }

    async fn read(&self, name: &str) -> Result<Option<String>, SendError> {
        Ok(self.store.records(name).await?.remove(name))
    }
}

fn owned_by(tenant: &Tenant, change: RecordChange) -> RecordChange {
    RecordChange { tenant: Some(tenant.clone()), ..change }
}

fn profile_record(id: &str) -> String {
    format!("{PROFILES}{id}")
}

impl fmt::Debug for Directory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Directory").finish_non_exhaustive()
    }
}
