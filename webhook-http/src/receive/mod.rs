mod body;
mod diagnosis;
mod exchange;
mod inline;
mod into_answer;
mod layer;
mod limits;
mod meters;
mod receiver;
mod refusals;
mod unstoppable;

pub use self::inline::Inline;
pub use self::into_answer::IntoAnswer;
pub use self::layer::{WebhookLayer, WebhookService};
pub use self::limits::Limits;
pub use self::receiver::{Receiver, ReceiverBuilder, refuse_unknown_source};
