//! One call that an adapter may make.

use super::Quota;

/// There is no DELETE and no PATCH to choose.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Get,
    Post,
    Put,
}

impl From<Verb> for reqwest::Method {
    fn from(verb: Verb) -> Self {
        match verb {
            Verb::Get => Self::GET,
            Verb::Post => Self::POST,
            Verb::Put => Self::PUT,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Changes nothing about a cluster, whatever its method.
    Read,
    /// Needs a `Permit`.
    Write,
}

type Names = &'static [&'static str];

#[derive(Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub verb: Verb,
    /// The whole path, in which each `{}` is one segment, or its part before a `:verb`.
    pub path: &'static str,
    /// Sent with every call. Some vendors name the action here.
    pub query: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
    pub effect: Effect,
    /// The values that a body may set, with nested ones written `outer.inner`. One written
    /// `name=value` must be there, and have that value.
    pub fields: Names,
    /// Set where the body is the whole resource as it was read: what may be left out of it.
    pub omissible: Option<Names>,
    /// What the vendor counts this call in, beside the quota for all calls.
    pub quota: Option<&'static Quota>,
}

impl Endpoint {
    pub const fn get(path: &'static str) -> Self {
        Self {
            verb: Verb::Get,
            path,
            query: "",
            headers: &[],
            effect: Effect::Read,
            fields: &[],
            omissible: None,
            quota: None,
        }
    }

    /// A POST that changes nothing.
    pub const fn ask(path: &'static str, fields: Names) -> Self {
        Self { verb: Verb::Post, fields, ..Self::get(path) }
    }

    pub const fn write(verb: Verb, path: &'static str, fields: Names) -> Self {
        Self { verb, effect: Effect::Write, fields, ..Self::get(path) }
    }

    /// A PUT of a whole resource, which may differ from what was read only as listed.
    pub const fn replace(path: &'static str, changeable: Names, omissible: Names) -> Self {
        Self { omissible: Some(omissible), ..Self::write(Verb::Put, path, changeable) }
    }

    pub const fn query(self, query: &'static str) -> Self {
        Self { query, ..self }
    }

    pub const fn headers(self, headers: &'static [(&'static str, &'static str)]) -> Self {
        Self { headers, ..self }
    }

    pub const fn counted_in(self, quota: &'static Quota) -> Self {
        Self { quota: Some(quota), ..self }
    }
}
