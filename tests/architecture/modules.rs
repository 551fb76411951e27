//! A crate's modules, and which other modules each of them names.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, UseTree};

/// The segments of a path. A module is known by those of its path from the crate's root.
pub(crate) type Segments = Vec<String>;

/// The modules of one crate, without what is compiled for tests only.
#[derive(Default)]
pub(crate) struct Modules(BTreeMap<Segments, Module>);

#[derive(Default)]
struct Module {
    /// What `use` brings into scope, by its name here.
    imports: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// The names of its own items.
    items: BTreeSet<String>,
    /// Every path in its text, those of `use` and inside macros included.
    paths: BTreeSet<Segments>,
}

/// Module `user` writes `path`, which leads to or through module `used`.
pub(crate) struct Use<'a> {
    pub user: &'a Segments,
    pub used: Segments,
    pub path: &'a Segments,
}

impl Modules {
    pub(crate) fn read(root: &Path) -> Self {
        let mut modules = Self::default();
        modules.add(Vec::new(), parse(root), root.parent().unwrap());
        modules
    }

    /// `folder` holds the files of the module's children.
    fn add(&mut self, name: Segments, items: Vec<Item>, folder: &Path) {
        let mut module = Module::default();
        for item in items.into_iter().filter(|item| !is_for_tests(item)) {
            let Item::Mod(child) = item else {
                module.items.extend(name_of(&item));
                module.scan(item.into_token_stream());
                continue;
            };
            let folder = folder.join(child.ident.to_string());
            let items = match child.content {
                Some((_, items)) => items,
                None if folder.join("mod.rs").exists() => parse(&folder.join("mod.rs")),
                None => parse(&folder.with_extension("rs")),
            };
            self.add(joined(&name, &child.ident), items, &folder);
        }
        self.0.insert(name, module);
    }

    pub(crate) fn uses(&self) -> Vec<Use<'_>> {
        let mut uses = Vec::new();
        for (user, module) in &self.0 {
            for path in &module.paths {
                let mut route = Route::default();
                self.follow(user, path, &mut route);
                let used = route.modules.into_iter();
                uses.extend(used.map(|used| Use { user, used, path }));
            }
        }
        uses
    }

    /// Follows `path` as module `from` writes it, and returns the module that it names, if any.
    fn follow(&self, from: &Segments, path: &[String], route: &mut Route) -> Option<Segments> {
        let mut module = from.clone();
        for (index, segment) in path.iter().enumerate() {
            module = match segment.as_str() {
                "crate" => Vec::new(),
                "self" => module,
                "super" => module.split_last()?.1.to_vec(),
                // Alone, a word may be a variable that is named like a module.
                _ if path.len() == 1 && !self.0[from].imports.contains_key(segment) => {
                    let mut alone = route.aside();
                    let named = self.look_up(&module, segment, true, &mut alone);
                    if named.is_none() {
                        route.modules.extend(alone.modules);
                    }
                    return named;
                }
                _ => self.look_up(&module, segment, index + 1 == path.len(), route)?,
            };
            route.modules.insert(module.clone());
        }
        Some(module)
    }

    /// Looks for `name` in module `scope`, through its imports and re-exports.
    fn look_up(
        &self,
        scope: &Segments,
        name: &str,
        is_last: bool,
        route: &mut Route,
    ) -> Option<Segments> {
        let (module, child) = (&self.0[scope], joined(scope, name));
        if self.0.contains_key(&child) {
            return Some(child);
        }
        if module.items.contains(name) && (is_last || !module.imports.contains_key(name)) {
            route.modules.insert(scope.clone());
            return None;
        }
        // `use glob::glob`, and globs that import each other, would never end.
        if route.open.contains(&child) {
            return None;
        }
        route.open.push(child);
        let found = match module.imports.get(name) {
            Some(path) => self.follow(scope, path, route),
            None => module.globs.iter().find_map(|glob| {
                let source = self.follow(scope, glob, &mut route.aside())?;
                self.look_up(&source, name, is_last, route)
            }),
        };
        route.open.pop();
        found
    }
}

#[derive(Default)]
struct Route {
    /// The modules that a path has led to.
    modules: BTreeSet<Segments>,
    /// The names that are being looked up.
    open: Vec<Segments>,
}

impl Route {
    /// A route for a look-up whose modules may not count.
    fn aside(&self) -> Self {
        Self {
            modules: BTreeSet::new(),
            open: self.open.clone(),
        }
    }
}

impl Module {
    /// Reads tokens rather than syntax, which would end where a macro's arguments begin.
    fn scan(&mut self, tokens: TokenStream) {
        let mut tokens = tokens.into_iter().peekable();
        let (mut path, mut goes_on) = (Segments::new(), false);
        while let Some(token) = tokens.next() {
            let continues = std::mem::take(&mut goes_on);
            match token {
                TokenTree::Ident(word) if word == "use" && !is_sign(tokens.peek(), '<') => {
                    let tree = tokens.by_ref().take_while(|end| !is_sign(Some(end), ';'));
                    self.import(&[], &syn::parse2(tree.collect()).unwrap());
                }
                TokenTree::Ident(word) if continues => path.push(word.to_string()),
                TokenTree::Ident(word) => {
                    self.paths.insert(path);
                    path = vec![word.to_string()];
                }
                TokenTree::Punct(sign) if sign.as_char() == ':' => {
                    goes_on = sign.spacing() == Spacing::Joint
                        && tokens.next_if(|next| is_sign(Some(next), ':')).is_some();
                }
                other => {
                    self.paths.insert(std::mem::take(&mut path));
                    if let TokenTree::Group(group) = other {
                        self.scan(group.stream());
                    }
                }
            }
        }
        self.paths.insert(path);
    }

    fn import(&mut self, prefix: &[String], tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Path(path) => return self.import(&joined(prefix, &path.ident), &path.tree),
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.import(prefix, tree));
            }
            UseTree::Glob(_) => {
                self.paths.insert(prefix.to_vec());
                return self.globs.push(prefix.to_vec());
            }
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        let path = match name == "self" {
            true => prefix.to_vec(),
            false => joined(prefix, name),
        };
        let alias = alias.unwrap_or_else(|| path.last().unwrap().clone());
        self.paths.insert(path.clone());
        self.imports.insert(alias, path);
    }
}

fn parse(file: &Path) -> Vec<Item> {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    let syntax = syn::parse_file(&text).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    syntax.items
}

fn is_for_tests(item: &Item) -> bool {
    let tokens = item.to_token_stream().into_iter().collect::<Vec<_>>();
    let mut attributes = tokens
        .chunks(2)
        .take_while(|pair| is_sign(pair.first(), '#'));
    attributes.any(|pair| pair[1].to_string().replace(' ', "") == "[cfg(test)]")
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        Item::Union(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

fn is_sign(token: Option<&TokenTree>, sign: char) -> bool {
    matches!(token, Some(TokenTree::Punct(found)) if found.as_char() == sign)
}

fn joined(prefix: &[String], name: impl ToString) -> Segments {
    prefix.iter().cloned().chain([name.to_string()]).collect()
}
