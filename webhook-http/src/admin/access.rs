//! Who is asking, and what they may see.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use http::header::AUTHORIZATION;
use http::request::Parts;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use webhook_core::store::Tenants;
use webhook_core::{BoxError, Secret, SecretError, Tenant, async_trait};

use super::LinkTerms;

const AUTHORIZER_TIMEOUT: Duration = Duration::from_secs(10);
/// The right token is never made to wait, so only its length keeps it from being guessed.
const SHORTEST_TOKEN: usize = 16;

/// What a caller may see and change.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Everything, in every tenant.
    Operator,
    /// Sees what an operator sees, but for secrets, the values of custom headers, and all of an
    /// endpoint's URL but its origin. It changes nothing.
    Reader,
    /// Publishes events, for any tenant, and does nothing else.
    Publisher,
    /// This tenant's endpoints and deliveries. A customer cannot publish or erase, and has no
    /// inbox.
    Customer(Tenant),
    /// A customer on the terms of a portal link, which may be read-only.
    Link(LinkTerms),
}

impl Access {
    /// Whose records the caller may see.
    pub fn tenants(&self) -> Tenants {
        match self {
            Self::Operator | Self::Reader | Self::Publisher => Tenants::All,
            Self::Customer(tenant) | Self::Link(LinkTerms { tenant, .. }) => {
                Tenants::One(tenant.clone())
            }
        }
    }

    /// Whether the caller is an operator.
    pub fn is_operator(&self) -> bool {
        *self == Self::Operator
    }
}

/// Tells who makes a request to the admin API or the dashboard.
///
/// An async closure that takes the request's [`Parts`] is one. It is cloned for each request, so
/// with `async move` it can own a pool or an `Arc`.
///
/// ```
/// use http::request::Parts;
/// use webhook_core::Tenant;
/// use webhook_http::{Access, Authorizer};
///
/// /// What your own sign-in layer puts in the request's extensions.
/// #[derive(Clone)]
/// struct Account(Tenant);
///
/// fn authorizer() -> impl Authorizer {
///     async |request: Parts| {
///         let account = request.extensions.get::<Account>();
///         Ok(account.map(|account| Access::Customer(account.0.clone())))
///     }
/// }
/// ```
#[async_trait]
pub trait Authorizer: Send + Sync + 'static {
    /// The caller's access, or `None` to deny the request with 401.
    ///
    /// An error means that you cannot tell just now. It is logged, and answered with 503. So is
    /// taking over 10 s.
    async fn authorize(&self, request: &Parts) -> Result<Option<Access>, BoxError>;
}

#[async_trait]
impl<F, Answer> Authorizer for F
where
    F: FnOnce(Parts) -> Answer + Clone + Send + Sync + 'static,
    Answer: Future<Output = Result<Option<Access>, BoxError>> + Send,
{
    async fn authorize(&self, request: &Parts) -> Result<Option<Access>, BoxError> {
        self.clone()(request.clone()).await
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl<A: Authorizer + ?Sized> Authorizer for Arc<A> {
    async fn authorize(&self, request: &Parts) -> Result<Option<Access>, BoxError> {
        (**self).authorize(request).await
    }
}

/// Asks the authoriser, for a bounded time.
pub(super) async fn ask(
    authorizer: &dyn Authorizer,
    request: &Parts,
) -> Result<Option<Access>, BoxError> {
    let answer = tokio::time::timeout(AUTHORIZER_TIMEOUT, authorizer.authorize(request)).await;
    answer.map_err(|_| format!("the authoriser gave no answer within {AUTHORIZER_TIMEOUT:?}"))?
}

/// Lets in whoever sends `Authorization: Bearer TOKEN` with one of its tokens, and denies all others.
///
/// ```
/// # use webhook_core::Secret;
/// # use webhook_http::{Access, BearerToken};
/// # let [admin, shop] = ["very long and random", "as long and random"].map(Secret::new);
/// let keys = BearerToken::new(&admin)?.with_key(&shop, Access::Publisher)?;
/// # Ok::<(), webhook_core::SecretError>(())
/// ```
#[derive(Clone, Default, derive_more::Debug)]
pub struct BearerToken {
    /// The digest of each token, and what it allows. The default has none.
    #[debug(skip)]
    keys: Vec<([u8; 32], Access)>,
}

impl BearerToken {
    /// Makes an operator of whoever has this token, which must be at least 16 characters of printable
    /// ASCII.
    pub fn new(token: &Secret) -> Result<Self, SecretError> {
        Self::default().with_key(token, Access::Operator)
    }

    /// Accepts this token too, with this access. To rotate a token, accept both for a while.
    pub fn with_key(mut self, token: &Secret, access: Access) -> Result<Self, SecretError> {
        let token = token.expose().trim();
        if token.len() < SHORTEST_TOKEN || !token.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return Err(SecretError::new(format!(
                "the token must be at least {SHORTEST_TOKEN} characters of printable ASCII; make \
                 one with `openssl rand -hex 32`"
            )));
        } else if self.access_of(token).is_some_and(|other| *other != access) {
            return Err(SecretError::new(
                "a key with another scope has the same token; make a new one",
            ));
        }
        self.keys.push((Sha256::digest(token).into(), access));
        Ok(self)
    }

    /// What this token allows, but for white space around it. Digests are compared in constant
    /// time, so the time taken tells nothing of a token or its length.
    pub(super) fn access_of(&self, offered: impl AsRef<[u8]>) -> Option<&Access> {
        let offered = Sha256::digest(offered.as_ref().trim_ascii());
        let found = self.keys.iter().find(|(digest, _)| offered.as_slice().ct_eq(digest).into());
        found.map(|(_, access)| access)
    }
}

#[async_trait]
impl Authorizer for BearerToken {
    async fn authorize(&self, request: &Parts) -> Result<Option<Access>, BoxError> {
        Ok(offered_token(&request.headers).and_then(|offered| self.access_of(offered)).cloned())
    }
}

/// The token in `Authorization: Bearer TOKEN`.
pub(super) fn offered_token(headers: &HeaderMap) -> Option<&[u8]> {
    const SCHEME: &[u8] = b"Bearer ";
    let (scheme, token) = headers.get(AUTHORIZATION)?.as_bytes().split_at_checked(SCHEME.len())?;
    scheme.eq_ignore_ascii_case(SCHEME).then_some(token)
}

/// Makes an operator of everyone. It is only for routes that your own middleware guards.
#[derive(Debug, Clone, Copy)]
pub struct DangerouslyAllowEveryone;

#[async_trait]
impl Authorizer for DangerouslyAllowEveryone {
    async fn authorize(&self, _: &Parts) -> Result<Option<Access>, BoxError> {
        Ok(Some(Access::Operator))
    }
}
