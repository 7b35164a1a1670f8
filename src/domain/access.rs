//! Who is asking, and what they may do.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::{Name, Selector, Time, text::as_keyword};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Viewer,
    Operator,
    Approver,
    Admin,
}

as_keyword!(Role);

/// Who did something.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Actor {
    /// `token`, `oidc` or `system`; more may come.
    #[schema(example = "token")]
    pub kind: String,
    /// A token's name outlives its rotation.
    #[schema(example = "portal")]
    pub name: String,
}

impl Actor {
    pub fn token(name: &str) -> Self {
        let (kind, name) = ("token".to_owned(), name.to_owned());
        Self { kind, name }
    }

    /// The issuer's name keeps one issuer's people from passing for another's.
    pub fn oidc(issuer: &Name, subject: &str) -> Self {
        let (kind, name) = ("oidc".to_owned(), format!("{issuer}:{subject}"));
        Self { kind, name }
    }

    pub fn system() -> Self {
        let (kind, name) = ("system".to_owned(), "kratchet".to_owned());
        Self { kind, name }
    }
}

/// Whom a bearer token stands for.
#[derive(Debug, Clone)]
pub struct Identity {
    pub actor: Actor,
    pub roles: Vec<Role>,
    pub selector: Option<Selector>,
}

/// An API token, without its secret.
#[derive(Debug, Clone)]
pub struct Token {
    pub name: Name,
    pub roles: Vec<Role>,
    pub selector: Option<Selector>,
    pub expires_at: Option<Time>,
    pub created_at: Time,
    pub rotated_at: Option<Time>,
}

pub trait Permission: Send + Sync + 'static {
    const ROLES: &[Role];
}

/// The permissions, as types: a use case names the one that it needs in its signature.
pub mod may {
    use super::{Permission, Role};

    pub struct Read;
    pub struct Plan;
    pub struct Operate;
    pub struct Approve;
    pub struct Administer;

    impl Permission for Read {
        const ROLES: &[Role] = &[Role::Viewer, Role::Operator, Role::Approver, Role::Admin];
    }

    impl Permission for Plan {
        const ROLES: &[Role] = &[Role::Viewer, Role::Operator, Role::Admin];
    }

    impl Permission for Operate {
        const ROLES: &[Role] = &[Role::Operator, Role::Admin];
    }

    impl Permission for Approve {
        const ROLES: &[Role] = &[Role::Approver, Role::Admin];
    }

    impl Permission for Administer {
        const ROLES: &[Role] = &[Role::Admin];
    }
}

/// Proof that someone holds the permission `P`.
pub struct Caller<P> {
    pub actor: Actor,
    /// The clusters that exist, as far as this caller can tell; `None` for all.
    pub selector: Option<Selector>,
    pub is_admin: bool,
    permission: PhantomData<P>,
}

impl<P: Permission> Caller<P> {
    pub fn admit(Identity { actor, roles, selector }: Identity) -> Option<Self> {
        let is_allowed = roles.iter().any(|role| P::ROLES.contains(role));
        is_allowed.then(|| Self {
            actor,
            selector,
            is_admin: roles.contains(&Role::Admin),
            permission: PhantomData,
        })
    }
}
