//! Callers, their roles, and the permissions that each role grants.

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

/// Who performed an action.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Actor {
    /// `token`, `oidc` or `system`. Later releases may add kinds.
    #[schema(example = "token")]
    pub kind: String,
    /// The token's name, which stays the same when the token is rotated. For an OIDC user,
    /// `issuer:subject`.
    #[schema(example = "portal")]
    pub name: String,
}

impl Actor {
    pub fn token(name: &str) -> Self {
        let (kind, name) = ("token".to_owned(), name.to_owned());
        Self { kind, name }
    }

    /// The name includes the issuer, so that a user of one issuer cannot be mistaken for a user of
    /// another with the same subject.
    pub fn oidc(issuer: &Name, subject: &str) -> Self {
        let (kind, name) = ("oidc".to_owned(), format!("{issuer}:{subject}"));
        Self { kind, name }
    }

    pub fn system() -> Self {
        let (kind, name) = ("system".to_owned(), "kratchet".to_owned());
        Self { kind, name }
    }
}

/// The authenticated owner of a bearer token.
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

/// Permissions are types, so that each use case states in its signature which one it needs.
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
    /// Limits which clusters this caller can see. `None` means all of them.
    pub selector: Option<Selector>,
    pub is_admin: bool,
    permission: PhantomData<P>,
}

impl<P: Permission> Caller<P> {
    /// Returns `None` if none of the identity's roles grants `P`.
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
