//! An allowlist entry: the method, path and body fields of one call that an adapter may make.

use super::Quota;

/// DELETE and PATCH are left out on purpose, so that no adapter can send them.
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
    /// The whole path. Each `{}` stands for one segment, or for the part of a segment before a
    /// `:verb` suffix.
    pub path: &'static str,
    /// A query string that is sent with every call. Some vendors name the action here.
    pub query: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
    pub effect: Effect,
    /// The fields that a body may set, with nested ones written `outer.inner`. A field written
    /// `name=value` is required, and must have that value.
    pub fields: Names,
    /// The fields that may be left out of the body. Set only if the body is a whole resource.
    pub omissible: Option<Names>,
    /// An extra rate limit that this call counts against, besides the one for all calls.
    pub quota: Option<&'static Quota>,
    /// Whether this write goes backwards. Only a rollback's permit can send it, and only for an
    /// account that has opted in.
    pub is_rollback: bool,
    /// The vendor's name for the permission that the call needs. Empty for signing in.
    pub permission: &'static str,
    /// Whether the response holds a credential, and so must never be recorded.
    pub returns_secret: bool,
    /// Whether this read makes the vendor do work or create a credential, although it leaves the cluster as it is.
    pub starts_work: bool,
}

/// Names the call, as in `GET /clusters/{}`.
impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}", reqwest::Method::from(self.verb), self.path)?;
        if self.path == "/" && !self.query.is_empty() {
            write!(f, "?{}", self.query)
        } else {
            Ok(())
        }
    }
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
            is_rollback: false,
            permission: "",
            returns_secret: false,
            starts_work: false,
        }
    }

    /// A POST that changes nothing about a cluster.
    pub const fn read_only_post(path: &'static str, fields: Names) -> Self {
        Self { verb: Verb::Post, fields, ..Self::get(path) }
    }

    pub const fn write(verb: Verb, path: &'static str, fields: Names) -> Self {
        Self { verb, effect: Effect::Write, fields, ..Self::get(path) }
    }

    /// A PUT of a whole resource. Compared with what was read, the body may change only the
    /// `changeable` fields and leave out only the `omissible` ones.
    pub const fn replace(path: &'static str, changeable: Names, omissible: Names) -> Self {
        Self { omissible: Some(omissible), ..Self::write(Verb::Put, path, changeable) }
    }

    pub const fn query(self, query: &'static str) -> Self {
        Self { query, ..self }
    }

    pub const fn headers(self, headers: &'static [(&'static str, &'static str)]) -> Self {
        Self { headers, ..self }
    }

    pub const fn for_rollback(self) -> Self {
        Self { is_rollback: true, ..self }
    }

    pub const fn needs(self, permission: &'static str) -> Self {
        Self { permission, ..self }
    }

    pub const fn returning_secret(self) -> Self {
        Self { returns_secret: true, ..self }
    }

    pub const fn starting_work(self) -> Self {
        Self { starts_work: true, ..self }
    }

    /// Whether a read-only transport has to refuse the call.
    pub fn changes_anything(&self) -> bool {
        self.effect == Effect::Write || self.starts_work
    }

    pub const fn counted_in(self, quota: &'static Quota) -> Self {
        Self { quota: Some(quota), ..self }
    }
}
