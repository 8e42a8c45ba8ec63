//! Which handler, or which routes, take an event of one source.

use std::cmp::Reverse;
use std::fmt::Display;

use webhook_core::{ConfigError, NoticeKind, Pattern, Source, SourceName};

use super::handler::Handler;

/// What a worker was given for one name, before it is checked.
#[derive(Clone, Default)]
pub(super) struct Given {
    /// Each with its pattern.
    pub(super) handlers: Vec<(String, Handler)>,
    /// Each route's name and patterns.
    pub(super) routes: Vec<(String, Vec<String>)>,
    pub(super) is_follow_up: bool,
}

pub(super) enum Takers {
    /// The most exact pattern comes first.
    Handlers(Vec<(Pattern, Handler)>),
    Routes(Vec<(SourceName, Vec<Pattern>)>),
}

impl Takers {
    pub(super) fn new(source: &SourceName, given: &Given) -> Result<Self, ConfigError> {
        let refuse = |cause: String| ConfigError::new(format!("the source \"{source}\" {cause}"));
        let pattern = |text: &String| {
            let refuse = |cause: &dyn Display| refuse(format!("has the type {text:?}: {cause}"));
            let pattern = Pattern::new(text).map_err(|cause| refuse(&cause))?;
            if source.as_str() == SourceName::NOTICES && NoticeKind::named_by(&pattern).count() == 0
            {
                let known = NoticeKind::ALL.map(NoticeKind::as_str).join(", ");
                return Err(refuse(&format_args!("the notices are {known}")));
            }
            Ok(pattern)
        };
        let (mut handlers, mut routes) = (Vec::new(), Vec::new());
        for (text, handler) in &given.handlers {
            let pattern = pattern(text)?;
            if handlers.iter().any(|(other, _)| *other == pattern) {
                return Err(refuse(format!("has two handlers for {text:?}")));
            }
            handlers.push((pattern, handler.clone()));
        }
        for (name, types) in &given.routes {
            let route = source.with_route(name)?;
            if routes.iter().any(|(other, _)| *other == route) {
                return Err(refuse(format!("has two routes named {name}")));
            }
            if types.is_empty() {
                return Err(refuse(format!("gives its route {name} no type; \"*\" is all")));
            }
            routes.push((route, types.iter().map(pattern).collect::<Result<_, _>>()?));
        }

        if routes.is_empty() {
            handlers.sort_by_key(|(pattern, _)| {
                (pattern.as_str().ends_with('*'), Reverse(pattern.as_str().len()))
            });
            return Ok(Self::Handlers(handlers));
        }
        if !handlers.is_empty() || source.route().is_some() {
            let main = SourceName::MAIN_ROUTE;
            return Err(refuse(format!(
                "has routes, so it can be no route and have no handler itself; make its handler \
                 that of a route named {main}"
            )));
        }
        Ok(Self::Routes(routes))
    }

    pub(super) fn patterns(&self) -> Vec<&Pattern> {
        match self {
            Self::Handlers(all) => all.iter().map(|(pattern, _)| pattern).collect(),
            Self::Routes(all) => all.iter().flat_map(|(_, types)| types).collect(),
        }
    }

    /// Fails if the source's events would go unhandled with nobody the wiser.
    pub(super) fn suit(&self, source: &Source, wants_stale: bool) -> Result<(), ConfigError> {
        let (name, patterns) = (source.name(), self.patterns());
        if source.provider().event_type().is_none() && !patterns.iter().all(|it| it.is_all()) {
            return Err(ConfigError::new(format!(
                "the events of \"{name}\" have no type, so only the pattern \"*\" takes them"
            )));
        }
        // An ignored event still counts as its object's newest, and makes the older ones stale.
        let ordered = source.ordered_types();
        let overlaps = |a: &Pattern| patterns.iter().any(|b| a.covers(b) || b.covers(a));
        let can_skip =
            matches!(self, Self::Handlers(_)) && !wants_stale && ordered.iter().any(overlaps);
        match ordered.iter().find(|types| !patterns.iter().any(|own| own.covers(types))) {
            Some(unhandled) if can_skip => Err(ConfigError::new(format!(
                "\"{name}\" orders \"{unhandled}\", and no handler takes all of those, so an ignored \
                 event could make a handled one stale; handle that pattern, or order only the types \
                 that you handle"
            ))),
            _ => Ok(()),
        }
    }

    /// Whether every event that it takes needs a transaction.
    pub(super) fn is_transactional(&self) -> bool {
        matches!(self, Self::Handlers(all) if all.iter().all(|(_, it)| it.in_transaction()))
    }

    pub(super) fn of(&self, event_type: Option<&str>) -> Option<Taker<'_>> {
        match self {
            Self::Handlers(all) => {
                let (_, handler) = all.iter().find(|(pattern, _)| pattern.selects(event_type))?;
                Some(Taker::Handler(handler))
            }
            Self::Routes(all) => {
                let takes = |types: &[Pattern]| types.iter().any(|it| it.selects(event_type));
                let chosen = all.iter().filter(|(_, types)| takes(types)).map(|(name, _)| name);
                Some(Vec::from_iter(chosen)).filter(|it| !it.is_empty()).map(Taker::Routes)
            }
        }
    }
}

pub(super) enum Taker<'a> {
    Handler(&'a Handler),
    Routes(Vec<&'a SourceName>),
}
