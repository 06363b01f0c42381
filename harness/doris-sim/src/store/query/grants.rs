//! SHOW GRANTS and SHOW ALL GRANTS, with the columns of Doris 2.1.

use super::grid::{Grid, NULL};
use crate::sql::Scope;
use crate::store::accounts::User;

pub fn show_grants<'a>(users: impl IntoIterator<Item = (&'a String, &'a User)>) -> Grid {
    let mut grid = Grid::new(
        "UserIdentity Comment Password Roles GlobalPrivs CatalogPrivs DatabasePrivs TablePrivs ColPrivs \
         ResourcePrivs WorkloadGroupPrivs",
    );
    for (name, user) in users {
        let has_password = if user.password.is_empty() { "No" } else { "Yes" };
        let global = format_grants(user, |scope| *scope == Scope::Global);
        let catalog = format_grants(user, |scope| {
            matches!(scope, Scope::Catalog | Scope::ExternalCatalog(_))
        });
        let databases = format_grants(user, |scope| matches!(scope, Scope::Database(_)));
        let tables = format_grants(user, |scope| matches!(scope, Scope::Table(..)));
        #[rustfmt::skip]
        grid.push(&[
            &format!("'{name}'@'%'"), &"", &has_password, &"", &global, &catalog, &databases, &tables, &NULL, &NULL,
            &"normal: Usage_priv",
        ]);
    }
    grid
}

/// `None` if `user` has no grant at that level.
fn format_grants(user: &User, is_at_level: fn(&Scope) -> bool) -> Option<String> {
    let mut entries = Vec::new();
    for (scope, privileges) in user.grants.iter().filter(|(scope, _)| is_at_level(scope)) {
        let names = Vec::from_iter(privileges.iter().map(|privilege| privilege.get_name())).join(",");
        entries.push(if *scope == Scope::Global {
            names
        } else {
            format!("{scope}: {names}")
        });
    }
    (!entries.is_empty()).then(|| entries.join("; "))
}
