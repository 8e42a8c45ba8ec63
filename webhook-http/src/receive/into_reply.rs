use webhook_core::Answer;

use crate::HttpReply;

/// What an inline handler may succeed with: `()`, an [`Answer`] or an [`HttpReply`]. A status other
/// than 2xx counts as a failure. The trait is sealed.
pub trait IntoReply: sealed::Sealed {}

impl IntoReply for () {}
impl IntoReply for Answer {}
impl IntoReply for HttpReply {}

mod sealed {
    use super::{Answer, HttpReply};

    pub trait Sealed {
        /// The answer to send, or `None` for the provider's success answer.
        fn into_reply(self) -> Option<HttpReply>;
    }

    impl Sealed for () {
        fn into_reply(self) -> Option<HttpReply> {
            None
        }
    }

    impl Sealed for Answer {
        fn into_reply(self) -> Option<HttpReply> {
            Some(self.into())
        }
    }

    impl Sealed for HttpReply {
        fn into_reply(self) -> Option<HttpReply> {
            Some(self)
        }
    }
}
