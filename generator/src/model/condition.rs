//! What a jump, `setcc` or `cmov` asks of the two operands of its comparison.

use iced_x86::ConditionCode;

/// A relation of the left operand to the right one. `Below` and `Above` are the unsigned orders,
/// and also the orders of floating-point numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Condition {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Below,
    BelowOrEqual,
    Above,
    AboveOrEqual,
    /// The difference, wrapped to the operands' width, has its sign bit set.
    Negative,
    NotNegative,
    /// A floating-point operand is NaN.
    Unordered,
    Ordered,
}

impl Condition {
    /// The relation that a condition code tests. Overflow is not one.
    pub(crate) fn of(code: ConditionCode) -> Option<Self> {
        Some(match code {
            ConditionCode::e => Self::Equal,
            ConditionCode::ne => Self::NotEqual,
            ConditionCode::l => Self::Less,
            ConditionCode::le => Self::LessOrEqual,
            ConditionCode::g => Self::Greater,
            ConditionCode::ge => Self::GreaterOrEqual,
            ConditionCode::b => Self::Below,
            ConditionCode::be => Self::BelowOrEqual,
            ConditionCode::a => Self::Above,
            ConditionCode::ae => Self::AboveOrEqual,
            ConditionCode::s => Self::Negative,
            ConditionCode::ns => Self::NotNegative,
            ConditionCode::p => Self::Unordered,
            ConditionCode::np => Self::Ordered,
            ConditionCode::None | ConditionCode::o | ConditionCode::no => return None,
        })
    }

    pub(crate) fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
            Self::Below => Self::AboveOrEqual,
            Self::BelowOrEqual => Self::Above,
            Self::Above => Self::BelowOrEqual,
            Self::AboveOrEqual => Self::Below,
            Self::Negative => Self::NotNegative,
            Self::NotNegative => Self::Negative,
            Self::Unordered => Self::Ordered,
            Self::Ordered => Self::Unordered,
        }
    }

    /// Whether it reads integers as signed; none if that makes no difference.
    pub(crate) fn is_signed(self) -> Option<bool> {
        match self {
            Self::Equal | Self::NotEqual | Self::Unordered | Self::Ordered => None,
            Self::Below | Self::BelowOrEqual | Self::Above | Self::AboveOrEqual => Some(false),
            _ => Some(true),
        }
    }

    /// The operator as C writes it.
    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less | Self::Below | Self::Negative => "<",
            Self::LessOrEqual | Self::BelowOrEqual => "<=",
            Self::Greater | Self::Above => ">",
            Self::GreaterOrEqual | Self::AboveOrEqual | Self::NotNegative => ">=",
            Self::Unordered => "unordered with",
            Self::Ordered => "ordered with",
        }
    }
}
