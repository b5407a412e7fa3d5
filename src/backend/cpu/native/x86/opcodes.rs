//! The AVX2 instruction for each operation.

use iced_x86::Code::{self, *};

use crate::backend::cpu::native::assembler::Addend;
use crate::backend::cpu::native::operation::{Binary, Direction, Unary};
use crate::backend::cpu::tape::Signs;

/// An instruction in its f32 and f64 forms, and its immediate operand if it takes one.
pub type Opcode = ([Code; 2], Option<u32>);

pub fn unary(operation: Unary) -> Opcode {
    const ROUND: [Code; 2] = [VEX_Vroundps_ymm_ymmm256_imm8, VEX_Vroundpd_ymm_ymmm256_imm8];
    match operation {
        Unary::Copy => ([VEX_Vmovaps_ymm_ymmm256; 2], None),
        Unary::Sqrt => ([VEX_Vsqrtps_ymm_ymmm256, VEX_Vsqrtpd_ymm_ymmm256], None),
        Unary::Floor => (ROUND, Some(9)),
        Unary::Round => (ROUND, Some(8)),
        Unary::ToReal => ([VEX_Vcvtdq2ps_ymm_ymmm256; 2], None),
        Unary::ToInt => ([VEX_Vcvttps2dq_ymm_ymmm256; 2], None),
        Unary::SpreadLowHalf => ([VEX_Vpshufd_ymm_ymmm256_imm8; 2], Some(0b1010_0000)),
        Unary::Neg | Unary::Abs | Unary::Not => unreachable!("x86 does these with a constant"),
    }
}

pub fn shift(direction: Direction, count: u32) -> Opcode {
    match direction {
        Direction::Left => ([VEX_Vpslld_ymm_ymm_imm8, VEX_Vpsllq_ymm_ymm_imm8], Some(count)),
        Direction::Right => ([VEX_Vpsrld_ymm_ymm_imm8, VEX_Vpsrlq_ymm_ymm_imm8], Some(count)),
    }
}

pub fn binary(operation: Binary) -> Opcode {
    const COMPARE: [Code; 2] = [VEX_Vcmpps_ymm_ymm_ymmm256_imm8, VEX_Vcmppd_ymm_ymm_ymmm256_imm8];
    match operation {
        Binary::Add => ([VEX_Vaddps_ymm_ymm_ymmm256, VEX_Vaddpd_ymm_ymm_ymmm256], None),
        Binary::Sub => ([VEX_Vsubps_ymm_ymm_ymmm256, VEX_Vsubpd_ymm_ymm_ymmm256], None),
        Binary::Mul => ([VEX_Vmulps_ymm_ymm_ymmm256, VEX_Vmulpd_ymm_ymm_ymmm256], None),
        Binary::Div => ([VEX_Vdivps_ymm_ymm_ymmm256, VEX_Vdivpd_ymm_ymm_ymmm256], None),
        Binary::Min => ([VEX_Vminps_ymm_ymm_ymmm256, VEX_Vminpd_ymm_ymm_ymmm256], None),
        Binary::Max => ([VEX_Vmaxps_ymm_ymm_ymmm256, VEX_Vmaxpd_ymm_ymm_ymmm256], None),
        Binary::Less => (COMPARE, Some(0x11)),
        Binary::LessEqual => (COMPARE, Some(0x12)),
        Binary::Equal => (COMPARE, Some(0)),
        Binary::Unordered => (COMPARE, Some(3)),
        Binary::And => ([VEX_Vandps_ymm_ymm_ymmm256; 2], None),
        Binary::Or => ([VEX_Vorps_ymm_ymm_ymmm256; 2], None),
        Binary::Xor => ([VEX_Vxorps_ymm_ymm_ymmm256; 2], None),
        Binary::AddLane => ([VEX_Vpaddd_ymm_ymm_ymmm256, VEX_Vpaddq_ymm_ymm_ymmm256], None),
        Binary::AddInt => ([VEX_Vpaddd_ymm_ymm_ymmm256; 2], None),
        Binary::SubInt => ([VEX_Vpsubd_ymm_ymm_ymmm256; 2], None),
        Binary::MulInt => ([VEX_Vpmulld_ymm_ymm_ymmm256; 2], None),
        Binary::GreaterInt => ([VEX_Vpcmpgtd_ymm_ymm_ymmm256; 2], None),
        Binary::EqualInt => ([VEX_Vpcmpeqd_ymm_ymm_ymmm256; 2], None),
        Binary::MinUnsigned => ([VEX_Vpminud_ymm_ymm_ymmm256; 2], None),
    }
}

pub fn multiply_add([negates_product, negates_addend]: Signs, addend: Addend) -> Opcode {
    let form = match addend {
        Addend::Second => 0,
        Addend::Third => 1,
        Addend::First => 2,
    };
    let signs = 2 * usize::from(negates_product) + usize::from(negates_addend);
    (FUSED[signs].map(|forms| forms[form]), None)
}

/// The forms 132, 213 and 231, in f32 and in f64, for each pair of signs.
const FUSED: [[[Code; 3]; 2]; 4] = [
    [
        [VEX_Vfmadd132ps_ymm_ymm_ymmm256, VEX_Vfmadd213ps_ymm_ymm_ymmm256, VEX_Vfmadd231ps_ymm_ymm_ymmm256],
        [VEX_Vfmadd132pd_ymm_ymm_ymmm256, VEX_Vfmadd213pd_ymm_ymm_ymmm256, VEX_Vfmadd231pd_ymm_ymm_ymmm256],
    ],
    [
        [VEX_Vfmsub132ps_ymm_ymm_ymmm256, VEX_Vfmsub213ps_ymm_ymm_ymmm256, VEX_Vfmsub231ps_ymm_ymm_ymmm256],
        [VEX_Vfmsub132pd_ymm_ymm_ymmm256, VEX_Vfmsub213pd_ymm_ymm_ymmm256, VEX_Vfmsub231pd_ymm_ymm_ymmm256],
    ],
    [
        [
            VEX_Vfnmadd132ps_ymm_ymm_ymmm256,
            VEX_Vfnmadd213ps_ymm_ymm_ymmm256,
            VEX_Vfnmadd231ps_ymm_ymm_ymmm256,
        ],
        [
            VEX_Vfnmadd132pd_ymm_ymm_ymmm256,
            VEX_Vfnmadd213pd_ymm_ymm_ymmm256,
            VEX_Vfnmadd231pd_ymm_ymm_ymmm256,
        ],
    ],
    [
        [
            VEX_Vfnmsub132ps_ymm_ymm_ymmm256,
            VEX_Vfnmsub213ps_ymm_ymm_ymmm256,
            VEX_Vfnmsub231ps_ymm_ymm_ymmm256,
        ],
        [
            VEX_Vfnmsub132pd_ymm_ymm_ymmm256,
            VEX_Vfnmsub213pd_ymm_ymm_ymmm256,
            VEX_Vfnmsub231pd_ymm_ymm_ymmm256,
        ],
    ],
];
