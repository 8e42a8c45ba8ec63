use webhook_core::Answer;

use crate::HttpAnswer;

/// What an inline handler may succeed with: `()`, an [`Answer`] or an [`HttpAnswer`]. A status other
/// than 2xx counts as a failure. The trait is sealed.
pub trait IntoAnswer: sealed::Sealed {}

impl IntoAnswer for () {}
impl IntoAnswer for Answer {}
impl IntoAnswer for HttpAnswer {}

mod sealed {
    use super::{Answer, HttpAnswer};

    pub trait Sealed {
        /// The answer to send, or `None` for the provider's success answer.
        fn into_answer(self) -> Option<HttpAnswer>;
    }

    impl Sealed for () {
        fn into_answer(self) -> Option<HttpAnswer> {
            None
        }
    }

    impl Sealed for Answer {
        fn into_answer(self) -> Option<HttpAnswer> {
            Some(self.into())
        }
    }

    impl Sealed for HttpAnswer {
        fn into_answer(self) -> Option<HttpAnswer> {
            Some(self)
        }
    }
}
