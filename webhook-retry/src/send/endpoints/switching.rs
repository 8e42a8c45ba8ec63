//! Enabling, disabling and locking an endpoint.

use webhook_core::store::{Fenced, Tenants, Token};
use webhook_core::{Endpoint, EndpointId};

use super::{EDIT_TRIES, Endpoints};
use crate::backoff::repeat_if_in_doubt;
use crate::send::SendError;

impl Endpoints {
    /// Enables the endpoint and resets its count of failures. What was skipped meanwhile is sent
    /// only on [`Endpoints::replay`].
    pub async fn enable(&self, tenants: &Tenants, id: &EndpointId) -> Result<Endpoint, SendError> {
        match self.unless_locked(tenants, id).await {
            Err(SendError::Locked) if *tenants == Tenants::All => {
                self.set_locked(tenants, id, false).await?
            }
            unlocked => unlocked.map(drop)?,
        }
        self.store.enable_endpoint(id).await?;
        let endpoint = self.get(tenants, id).await?;
        // Someone has locked it meanwhile.
        if endpoint.settings.details.is_locked {
            self.store.disable_endpoint(id).await?;
            return Err(SendError::Locked);
        }
        Ok(endpoint)
    }

    /// Disables the endpoint. Its pending and new deliveries are kept as skipped.
    pub async fn disable(&self, tenants: &Tenants, id: &EndpointId) -> Result<Endpoint, SendError> {
        self.store.disable_endpoint(&self.stored(tenants, id).await?.id).await?;
        self.get(tenants, id).await
    }

    /// Disables the endpoint so that not even tests and resends reach it, and only a caller with
    /// [`Tenants::All`] can enable it. That ends the lock.
    pub async fn lock(&self, tenants: &Tenants, id: &EndpointId) -> Result<Endpoint, SendError> {
        self.set_locked(tenants, id, true).await?;
        self.disable(tenants, id).await
    }

    pub(super) async fn unless_locked(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
    ) -> Result<Endpoint, SendError> {
        let endpoint = self.stored(tenants, id).await?;
        if endpoint.settings.details.is_locked {
            return Err(SendError::Locked);
        }
        Ok(endpoint)
    }

    /// It leaves the credentials as they are, and so needs no sealing key.
    async fn set_locked(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
        is_locked: bool,
    ) -> Result<(), SendError> {
        for _ in 0..EDIT_TRIES {
            let mut settings = self.stored(tenants, id).await?.settings;
            let expected = std::mem::replace(&mut settings.revision, Token::random());
            settings.details.is_locked = is_locked;
            let update = || self.store.update_endpoint(id, expected, &settings);
            if repeat_if_in_doubt(update).await? == Fenced::Applied {
                return Ok(());
            }
        }
        Err(SendError::Contended)
    }
}
