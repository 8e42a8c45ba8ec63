use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;

use super::headers::header_name;
use super::json::{Picked, Picker};
use super::multipart;
use crate::receive::payload::{form_field, is_form, json_document};
use crate::{ConfigError, Request, Text};

/// Where a request carries a value, such as the event's id. An empty value counts as absent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field(Place);

#[derive(Debug, Clone, PartialEq, Eq)]
enum Place {
    Header(String),
    Json(String),
    Form(String),
    FirstOf(Vec<Field>),
    Joined(Vec<Field>),
    /// The field counts only if this header is present, and has this value if one is given.
    Beside(String, Option<String>, Box<Field>),
    Computed(Computed),
}

#[derive(Debug, Clone)]
struct Computed {
    place: &'static str,
    read: fn(&Request<'_>) -> Option<Text>,
}

impl PartialEq for Computed {
    fn eq(&self, other: &Self) -> bool {
        self.place == other.place
    }
}

impl Eq for Computed {}

impl Field {
    /// A header, in any letter case.
    pub fn header(name: impl Into<String>) -> Self {
        Self(Place::Header(name.into()))
    }

    /// The string, number or boolean at a JSON pointer such as `/data/id`.
    pub fn json(pointer: impl Into<String>) -> Self {
        Self(Place::Json(pointer.into()))
    }

    /// A field of a form body, URL-encoded or multipart.
    pub fn form(name: impl Into<String>) -> Self {
        Self(Place::Form(name.into()))
    }

    /// A value that no pointer reaches, such as one inside encoded XML. `place` says where it is, for
    /// people. It counts as a part of the body, so `read` must use nothing that is less well signed.
    pub fn computed(place: &'static str, read: fn(&Request<'_>) -> Option<Text>) -> Self {
        Self(Place::Computed(Computed { place, read }))
    }

    /// This field, or the other where this one is absent.
    #[must_use]
    pub fn or(self, other: Field) -> Self {
        Self(Place::FirstOf(vec![self, other]))
    }

    /// This field, but only in requests that have that header.
    #[must_use]
    pub fn beside_header(self, name: impl Into<String>) -> Self {
        Self(Place::Beside(name.into(), None, Box::new(self)))
    }

    /// This field, but only in requests where that header has that value.
    #[must_use]
    pub fn where_header(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        Self(Place::Beside(name.into(), Some(value.into()), Box::new(self)))
    }

    /// Those of the fields that are present, joined by dots: `issues.opened`.
    pub fn dotted(fields: impl IntoIterator<Item = Field>) -> Self {
        Self(Place::Joined(fields.into_iter().collect()))
    }

    /// Reads the field from a request, verified or not. Each call is one more pass over the body.
    pub fn read(&self, request: &Request<'_>) -> Option<Text> {
        let mut picker = Picker::default();
        self.register(&mut picker).ok()?;
        FieldReader::new(*request, &picker).text(self)
    }

    /// The headers that the value may come from.
    pub(crate) fn headers(&self) -> Vec<&str> {
        match &self.0 {
            Place::Header(name) => vec![name],
            Place::Json(_) | Place::Form(_) | Place::Computed(_) => Vec::new(),
            Place::Beside(.., field) => field.headers(),
            Place::FirstOf(fields) | Place::Joined(fields) => {
                fields.iter().flat_map(Self::headers).collect()
            }
        }
    }

    /// Checks the field's names, and adds its pointers to those that one pass will look for.
    pub(crate) fn register(&self, picker: &mut Picker) -> Result<(), ConfigError> {
        match &self.0 {
            Place::Header(name) => header_name(name).map(drop),
            Place::Json(pointer) => picker.add(pointer),
            Place::Form(_) | Place::Computed(_) => Ok(()),
            Place::Beside(name, _, field) => header_name(name).and_then(|_| field.register(picker)),
            Place::FirstOf(fields) | Place::Joined(fields) => {
                fields.iter().try_for_each(|field| field.register(picker))
            }
        }
    }
}

/// The place, for people: `X-GitHub-Event + /action`.
impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |fields: &[Field]| Vec::from_iter(fields.iter().map(Field::to_string));
        match &self.0 {
            Place::Header(name) | Place::Json(name) => f.write_str(name),
            Place::Form(name) => write!(f, "form field {name}"),
            Place::Computed(computed) => f.write_str(computed.place),
            Place::Beside(_, None, field) => field.fmt(f),
            Place::Beside(_, Some(value), field) => write!(f, "({field}, for a {value})"),
            Place::FirstOf(fields) => f.write_str(&list(fields).join(" or ")),
            Place::Joined(fields) => f.write_str(&list(fields).join(" + ")),
        }
    }
}

/// Reads fields from one request. The JSON is scanned once, and only if a field needs it.
pub(crate) struct FieldReader<'a> {
    request: Request<'a>,
    /// The label that decides whether the body is read as a form.
    content_type: Option<&'a [u8]>,
    picker: &'a Picker,
    picked: OnceCell<Picked<'a>>,
}

impl<'a> FieldReader<'a> {
    pub(crate) fn new(request: Request<'a>, picker: &'a Picker) -> Self {
        let content_type = request.header("content-type");
        Self { request, content_type, picker, picked: OnceCell::new() }
    }

    /// A reader that takes the body for a form, if only its label says that it is none.
    pub(crate) fn as_form(&self) -> Option<Self> {
        let body = self.request.body();
        (is_form(None, body) && !is_form(self.content_type, body)).then(|| Self {
            content_type: None,
            picked: OnceCell::new(),
            ..*self
        })
    }

    pub(crate) fn content_type(&self) -> Option<&'a [u8]> {
        self.content_type
    }

    pub(crate) fn read(&self, field: &Field) -> Option<Cow<'_, [u8]>> {
        let value = match &field.0 {
            Place::Header(name) => self.request.header(name).map(Cow::Borrowed),
            Place::Json(pointer) => self.picked().get(pointer).map(Cow::Borrowed),
            Place::Form(name) => {
                let body = self.request.body();
                match is_form(self.content_type, body) {
                    true => form_field(body, name).map(Cow::Owned),
                    false => multipart::field(self.content_type?, body, name).map(Cow::Borrowed),
                }
            }
            Place::Computed(computed) => {
                (computed.read)(&self.request).map(|it| it.as_bytes().to_vec().into())
            }
            Place::Beside(name, wanted, field) => {
                let fits = |sent: &&[u8]| wanted.as_ref().is_none_or(|it| it.as_bytes() == *sent);
                self.request.header(name).filter(fits).and_then(|_| self.read(field))
            }
            Place::FirstOf(fields) => fields.iter().find_map(|field| self.read(field)),
            Place::Joined(fields) => {
                let present: Vec<_> = fields.iter().filter_map(|field| self.read(field)).collect();
                Some(present.join(&b'.').into())
            }
        };
        value.filter(|value| !value.is_empty())
    }

    /// Each field's value, in which one that is absent is empty.
    pub(crate) fn read_all(&self, fields: &[Field]) -> impl Iterator<Item = Cow<'_, [u8]>> {
        fields.iter().map(|field| self.read(field).unwrap_or_default())
    }

    pub(crate) fn text(&self, field: &Field) -> Option<Text> {
        self.read(field).map(|value| value.into_owned().into())
    }

    fn picked(&self) -> &Picked<'a> {
        let document = || json_document(self.content_type, self.request.body());
        self.picked.get_or_init(|| self.picker.pick(&document()))
    }
}
