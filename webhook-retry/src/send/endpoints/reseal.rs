//! Bringing endpoints under the key that the store has agreed on.

use webhook_core::store::{EndpointFilter, Tenants};
use webhook_core::{Endpoint, EndpointId};

use super::Endpoints;
use super::agreed_key::{FIRST_KEY_REPLACED, NO_KEY, agree_on_key, require_a_key_in_use};
use crate::backoff::repeat_if_in_doubt;
use crate::send::SendError;
use crate::send::endpoint_pages::EndpointPages;
use crate::send::sealing::{KeyId, key_of};

impl Endpoints {
    /// Seals every endpoint with the first sealing key, its whole URL included, and answers how
    /// many needed it. Once this has succeeded, the other keys can go.
    ///
    /// It fails if the first key is one that the store has replaced. If some endpoints cannot be
    /// opened, it seals the others and then fails.
    pub async fn reseal_all(&self) -> Result<u64, SendError> {
        let key = self.agree_on_first_key().await?;
        let mut pages = EndpointPages::new(&*self.store, EndpointFilter::new(Tenants::All));
        let (mut resealed, mut unopened) = (0, None);
        while let Some(found) = pages.next().await? {
            for Endpoint { id, settings, .. } in found {
                if key_of(&settings.credentials) == key && settings.url == settings.origin() {
                    continue;
                }
                match self.reseal(&id).await {
                    Ok(()) => resealed += 1,
                    Err(SendError::NotFound) => {}
                    Err(error @ SendError::Sealed(_)) => {
                        tracing::warn!(endpoint = %id, %error, "this endpoint cannot be resealed");
                        unopened = Some(error);
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        // Another process may have changed the key meanwhile.
        self.agree_on_first_key().await?;
        unopened.map_or(Ok(resealed), Err)
    }

    /// Fails if the store has sealed endpoints and the keys open none of them. It writes nothing,
    /// so a program can call it before it upgrades the store.
    pub async fn check_keys(&self) -> Result<(), SendError> {
        require_a_key_in_use(&*self.store, &self.keys.ids()).await
    }

    /// The key for the next write, or `None` where secrets may be stored in clear.
    pub(super) async fn agree_on_key(&self) -> Result<Option<KeyId>, SendError> {
        if !self.can_store_secrets() {
            return Err(NO_KEY);
        }
        agree_on_key(&*self.store, &self.keys.ids()).await
    }

    /// Mends or removes a new endpoint if the store's key changed while it was being written. A
    /// resealing that ran just then has missed it. An edit needs no such check, because it and the
    /// resealing cannot both replace one revision.
    pub(super) async fn confirm_key(
        &self,
        id: &EndpointId,
        used: Option<KeyId>,
    ) -> Result<(), SendError> {
        let confirmed = match self.agree_on_key().await {
            Ok(key) if key == used => Ok(()),
            Ok(_) => self.reseal(id).await,
            Err(error) => Err(error),
        };
        match confirmed {
            Err(refusal @ SendError::CannotSeal(_)) => {
                repeat_if_in_doubt(|| self.store.delete_endpoint(id)).await?;
                return Err(refusal);
            }
            // The endpoint exists, and an error would withhold its secret for good.
            Err(error) => tracing::warn!(endpoint = %id, %error, "cannot confirm its sealing key"),
            Ok(()) => {}
        }
        Ok(())
    }

    async fn agree_on_first_key(&self) -> Result<Option<KeyId>, SendError> {
        let key = self.agree_on_key().await?;
        (key == self.keys.ids().first().copied()).then_some(key).ok_or(FIRST_KEY_REPLACED)
    }

    async fn reseal(&self, id: &EndpointId) -> Result<(), SendError> {
        self.edit(&Tenants::All, id, |_, _| Ok(())).await.map(drop)
    }
}
