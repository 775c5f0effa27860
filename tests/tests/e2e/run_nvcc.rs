use crate::Tests;
pub(crate) fn add_to(_: &mut Tests) {}
