//! What a preprocessed header declares: its functions, classes and enumerators, by name and place.

use tree_sitter::{Node, Parser};

/// What lies deeper is not looked at.
const DEEPEST: usize = 200;
/// By convention, nothing in a namespace of one of these names is for users.
const PRIVATE: [&str; 7] = [
    "detail", "details", "internal", "impl", "priv", "private_", "std",
];

#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub namespaces: Vec<String>,
    /// The classes around it, the outermost first.
    pub classes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Declaration {
    pub name: String,
    pub scope: Scope,
    /// Of its name, from 0.
    pub row: usize,
    /// For a template, whether each parameter without a default is a type.
    pub template: Option<Vec<bool>>,
    pub what: What,
}

#[derive(Clone, Debug)]
pub enum What {
    /// With the text of its result's type, and the name and text of each parameter.
    Function {
        result: String,
        parameters: Vec<(String, String)>,
    },
    Class,
    /// With the row of its enum.
    Enumerator(usize),
}

impl Declaration {
    /// With its namespaces and classes.
    pub fn qualified(&self) -> String {
        let outer = self.scope.namespaces.iter().chain(&self.scope.classes);
        String::from_iter(outer.map(|name| format!("{name}::"))) + &self.name
    }
}

/// In the order of the text.
pub fn declarations(text: &str, is_cpp: bool) -> Vec<Declaration> {
    let grammar = if is_cpp {
        tree_sitter_cpp::LANGUAGE
    } else {
        tree_sitter_c::LANGUAGE
    };
    let mut parser = Parser::new();
    let tree = (parser.set_language(&grammar.into()).ok()).and_then(|()| parser.parse(text, None));
    let mut walk = Walk {
        text,
        is_cpp,
        scope: Scope::default(),
        found: Vec::new(),
    };
    tree.inspect(|tree| walk.visit(tree.root_node(), None, 0));
    walk.found
}

struct Walk<'t> {
    text: &'t str,
    is_cpp: bool,
    scope: Scope,
    found: Vec<Declaration>,
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

impl<'t> Walk<'t> {
    fn text(&self, node: Node) -> &'t str {
        &self.text[node.byte_range()]
    }

    fn add(&mut self, name: Node, template: Option<&Vec<bool>>, what: What) {
        self.found.push(Declaration {
            name: self.text(name).to_owned(),
            scope: self.scope.clone(),
            row: name.start_position().row,
            template: template.cloned(),
            what,
        });
    }

    fn visit(&mut self, node: Node, template: Option<&Vec<bool>>, depth: usize) {
        let (name, outer) = (node.child_by_field_name("name"), self.scope.clone());
        let (mut own, mut template) = (None, template);
        match node.kind() {
            _ if depth > DEEPEST => return,
            "compound_statement"
            | "parameter_list"
            | "friend_declaration"
            | "alias_declaration"
            | "template_parameter_list"
            | "template_argument_list" => return,
            "namespace_definition" => match name.map(|name| self.text(name)) {
                Some(name) if name.split("::").any(|it| PRIVATE.contains(&it)) => return,
                name => self.scope.namespaces.extend(name.map(str::to_owned)),
            },
            "template_declaration" => {
                let list = node.child_by_field_name("parameters").map(children);
                let required = list.into_iter().flatten().map(|it| it.kind());
                let required = required.filter(|kind| !kind.starts_with("optional"));
                template = Some(own.insert(required.map(|kind| kind.contains("type")).collect()));
            }
            "class_specifier" | "struct_specifier" | "union_specifier" if self.is_cpp => {
                let is_defined = node.child_by_field_name("body").is_some();
                match name.filter(|name| is_defined && name.kind() == "type_identifier") {
                    Some(name) => {
                        self.add(name, template.take(), What::Class);
                        self.scope.classes.push(self.text(name).to_owned());
                    }
                    None => return,
                }
            }
            "enum_specifier" => {
                let members = node.child_by_field_name("body").map(children);
                let names = members.into_iter().flatten();
                for name in names.filter_map(|it| it.child_by_field_name("name")) {
                    self.add(name, None, What::Enumerator(node.start_position().row));
                }
                return;
            }
            "init_declarator" if self.is_cpp && self.constant(node).is_some() => return,
            "function_declarator" => return self.function(node, template, depth),
            _ => {}
        }
        for child in children(node) {
            self.visit(child, template, depth + 1);
        }
        drop(own);
        self.scope = outer;
    }

    /// Constants whose names begin with one word count as the members of one enum.
    fn constant(&mut self, node: Node) -> Option<()> {
        let name = node
            .child_by_field_name("declarator")
            .filter(|it| it.kind() == "identifier")?;
        let specifiers = &self.text[node.parent()?.start_byte()..node.start_byte()];
        let is_other = ["double", "float", "::"]
            .iter()
            .any(|it| specifiers.contains(it));
        (specifiers.contains("const") && !is_other).then_some(())?;
        let prefix = self.text(name).split_inclusive('_').next()?;
        let first = match self.found.last() {
            Some(Declaration {
                name,
                what: What::Enumerator(row),
                ..
            }) if name.starts_with(prefix) => *row,
            _ => node.start_position().row,
        };
        self.add(name, None, What::Enumerator(first));
        Some(())
    }

    fn function(&mut self, node: Node, template: Option<&Vec<bool>>, depth: usize) {
        let Some(mut name) = node.child_by_field_name("declarator") else {
            return;
        };
        while name.kind() == "parenthesized_declarator" && name.named_child_count() == 1 {
            name = children(name)[0];
        }
        if !matches!(
            name.kind(),
            "identifier" | "field_identifier" | "operator_name"
        ) {
            // It may be a function that returns a pointer to one.
            return self.visit(name, template, depth + 1);
        }
        let mut top = node;
        while let Some(parent) = top.parent().filter(|it| it.kind().ends_with("_declarator")) {
            top = parent;
        }
        let specifiers = top.parent().map(children).unwrap_or_default().into_iter();
        let specifiers = specifiers.filter(|it| {
            it.end_byte() <= top.start_byte()
                && !matches!(
                    it.kind(),
                    "storage_class_specifier" | "attribute_declaration"
                )
                && self.text(*it) != "constexpr"
        });
        let mut result = Vec::from_iter(specifiers.map(|it| self.text(it)));
        result.push(&self.text[top.start_byte()..node.start_byte()]);
        let list = node.child_by_field_name("parameters").map(children);
        let parameters = list.into_iter().flatten().map(|it| self.parameter(it));
        let what = What::Function {
            result: result.join(" "),
            parameters: parameters.filter(|(_, text)| text != "void").collect(),
        };
        self.add(name, template, what);
    }

    /// Without its default.
    fn parameter(&self, node: Node) -> (String, String) {
        let (mut inner, text) = (node.child_by_field_name("declarator"), self.text(node));
        while let Some(outer) = inner.filter(|it| it.kind() != "identifier") {
            let last = || {
                children(outer)
                    .pop()
                    .filter(|it| it.kind() != "parameter_list")
            };
            inner = outer.child_by_field_name("declarator").or_else(last);
        }
        let default = node.child_by_field_name("default_value");
        let text = &text[..default.map_or(text.len(), |it| it.start_byte() - node.start_byte())];
        let name = inner.map(|it| self.text(it).to_owned());
        (
            name.unwrap_or_default(),
            text.trim().trim_end_matches('=').to_owned(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(text: &str, is_cpp: bool) -> Vec<String> {
        let spell = |it: &Declaration| match &it.what {
            What::Function { parameters, .. } => {
                let names = Vec::from_iter(parameters.iter().map(|it| &*it.0));
                format!("{}({})", it.qualified(), names.join(","))
            }
            _ => it.qualified(),
        };
        declarations(text, is_cpp).iter().map(spell).collect()
    }

    #[test]
    fn functions_are_found_however_c_declares_them_and_pointers_to_them_are_not() {
        let text = "typedef int (*hook)(int a); typedef int plain(int b); enum { RED, BLUE = 4 };
                    struct s { void (*member)(int c); }; extern char *(quoted)(void);
                    void (*chooser(int which, void (*then)(int d), char list[]))(int e);
                    static inline int twice(int x) { int inner(int); return 2 * x; } int old(int, hook);";
        let expected = [
            "RED",
            "BLUE",
            "quoted()",
            "chooser(which,then,list)",
            "twice(x)",
            "old(,)",
        ];
        assert_eq!(listed(text, false), expected);
    }

    #[test]
    fn constants_are_grouped_by_their_first_word() {
        let text =
            "const unsigned parse_a = 1;\nconstexpr int parse_b = 2;\nconst int format_a = 1;
                    int variable = 3; const double ratio = 0.5;";
        let rows = declarations(text, true)
            .into_iter()
            .map(|it| format!("{} {:?}", it.name, it.what));
        assert_eq!(
            Vec::from_iter(rows),
            [
                "parse_a Enumerator(0)",
                "parse_b Enumerator(0)",
                "format_a Enumerator(2)"
            ]
        );
    }

    #[test]
    fn members_know_their_classes_and_details_are_left_out() {
        let text = "namespace a { namespace detail { int hidden(); } class Later;
                    template <class T, int N, class U = T> class Ring { public: T &at(const int &index = 0) const; };
                    bool operator==(Later *left, Later *right); }";
        assert_eq!(
            listed(text, true),
            ["a::Ring", "a::Ring::at(index)", "a::operator==(left,right)"]
        );
        assert_eq!(
            declarations(text, true)[0].template,
            Some(vec![true, false])
        );
    }
}
