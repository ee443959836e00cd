import pytest

from profsweep.analysis import knowledge
from profsweep.analysis.gpu.kernel_names import classify, short_name

COPY = "void at::native::unrolled_elementwise_kernel<at::native::direct_copy_kernel_cuda(at::TensorIteratorBase&)>(int)"
# Model-labelled from the names.
KERNELS = [
    ("sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64_warpgroupsize1x1x1_cublas", "matmul yes bf16"),
    ("sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize64x64x8_stage3_warpsize1x4x1_ffma_aligna4", "matmul no fp32"),
    ("sm90_xmma_gemm_e4m3bf16_e4m3f32_f32_tn_n_tilesize128x128x128_warpgroupsize1x1x1", "matmul yes fp8"),
    ("sm90_xmma_fprop_implicit_gemm_f16f16_f16f32_f32_nhwckrsc_nhwc_tilesize128x64x64", "convolution yes fp16"),
    ("sm80_xmma_wgrad_implicit_gemm_tf32f32_tf32f32_f32_tensor16x8x8_execute_split_k_kernel", "reduction no tf32"),
    ("nvjet_tst_192x192_64x4_2x1_v_bz_coopB_bias_TNN", "matmul yes bf16"),
    ("nvjet_sm100_hsh_128x256_64x6_2x1_2cta_v_bz_TNT", "matmul yes fp16"),
    ("void cutlass::Kernel2<cutlass_80_simt_sgemm_128x128_8x4_nn_align1>(Params)", "matmul no fp32"),
    ("void cutlass::Kernel<cutlass_80_tensorop_s1688gemm_64x64_16x6_nn_align4>(T1::Params)", "matmul yes tf32"),
    ("void cutlass::Kernel<cutlass_75_wmma_tensorop_f16_s161616gemm_f16_16x16_nt>(Params)", "matmul yes fp16"),
    ("cutlass3x_sm100_tensorop_s256x256x16gemm_bf16_bf16_f32_void_bf16_256x256x64", "matmul yes bf16"),
    ("volta_fp16_s884cudnn_fp16_256x128_ldg8_relu_f2f_exp_small_nhwc2nchw_tn_v1", "convolution yes fp16"),
    ("turing_h1688gemm_256x128_ldg8_stages_32x1_nn", "matmul yes fp16"),
    ("volta_scudnn_128x64_relu_interior_nn_v1", "convolution no fp32"),
    ("ampere_sgemm_128x64_nn", "matmul no fp32"),
    ("void pytorch_flash::flash_fwd_kernel<Traits<64, cutlass::half_t>>(Params)", "attention yes fp16"),
    ("void flash::flash_bwd_dot_do_o_kernel<true, Traits<cutlass::bfloat16_t>>(Params)", "attention no bf16"),
    ("void cutlass::device_kernel<flash::FlashAttnFwdSm90<cutlass::bfloat16_t>>(Params)", "attention yes bf16"),
    ("fmha_cutlassF_f16_aligned_64x64_rf_sm80(Params)", "attention yes fp16"),
    ("fmha_cutlassF_f32_aligned_64x64_rf_sm70(Params)", "attention no fp32"),
    ("fmhaSm100aKernel_QkvBfloat16OBfloat16H128", "attention yes bf16"),
    ("cudnn_generated_fort_native_sdpa_sm90_flash_fprop_wgmma_f16_knob_7", "attention yes "),
    ("nvjet_sm100_ootst_128x128_256x7_4x1_2cta_v_bx_Avec16UE4M3_Bvec16UE4M3_TNT", "matmul yes fp4"),
    ("cutlass3x_sm100_bstensorop_s256x192x64gemm_block_scaled_ue4m3xf4_ue4m3xf4_f32_f16_f16", "matmul yes fp4"),
    ("bmm_MxE4m3_MxE2m1MxE4m3_Fp32_Ab32_Bb32_Cb32_t128x128x256u2_s4_et128x32_m256x128x32", "matmul yes fp4"),
    ("bmm_MxE4m3_MxE4m3MxE4m3_Fp32_t128x32x256u2_s3_et128x32_m128x32x32_relu2_sm100f", "matmul yes fp8"),
    ("bmm_Bfloat16_Bfloat16Bfloat16_Fp32_t128x8x128u2_s6_et128x8_m128x8x16", "matmul yes bf16"),
    ("fmhaSm100aKernel_QkvE4m3OE2m1H128PagedKvCausalP16VarSeqQ128Kv128PersistentContext", "attention yes fp8"),
    ("kernel_cutlass_kernel_flash_attncuteflash_bwd_preprocessFlashAttentionBackwardPreprocess", "attention no "),
    ("kernel_cutlass_kernel_flash_attncuteflash_bwd_postprocessFlashAttentionBackwardPostprocess", "attention no "),
    ("void cutlass::device_kernel<flash::FlashAttnBwdPreprocess<cutlass::bfloat16_t>>(Params)", "attention no bf16"),
    ("void vllm::reshape_and_cache_flash_kernel<unsigned short>(int)", "data_movement no "),
    ("Cijk_Alik_Bljk_BBS_BH_Bias_HAS_SAV_UserArgs_MT32x32x64_MI16x16x1_SN", "matmul yes bf16"),
    ("Cijk_Ailk_Bljk_SB_MT64x64x8_SN_APM1", "matmul no fp32"),
    ("igemm_fwd_gtcx3_nhwc_bf16_bx0_ex1_bt64x64x64", "convolution yes bf16"),
    ("void ck::tensor_operation::device::kernel_grouped_conv_fwd_dl_multiple_d<int>()", "convolution unknown "),
    ("void fbgemm_gpu::permute_2D_data_kernel<true, int>(int)", "data_movement no "),
    ("triton_tem_fused_mm_3", "matmul unknown "),
    ("triton_poi_fused_convolution_relu_0", "elementwise unknown "),
    ("void cudnn::ops::nchwToNhwcKernel<float, float>(Params)", "layout_conversion no fp32"),
    (COPY, "data_movement no "),
    ("void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<float>>(int)", "elementwise no fp32"),
    ("void at::native::(anonymous namespace)::vectorized_layer_norm_kernel<float>(int)", "normalisation no fp32"),
    ("void rcclGenericKernel<2, false>(ncclDevComm*)", "communication no "),
    ("ncclDevKernel_AllGather_RING_LL(ncclDevKernelArgsStorage<4096ul>)", "communication no "),
    ("void my_stencil(ncclComm*, flash_args)", "other unknown "),
]


@pytest.mark.parametrize(("name", "expected"), KERNELS, ids=[name[:40] for name, _ in KERNELS])
def test_a_kernel_gets_its_family_tensor_cores_and_precision(name, expected):
    found = classify(name)
    assert " ".join(found[:3]) == expected
    assert bool(found.rule) == (found.family != "other")


def test_a_short_name_says_what_a_generic_kernel_does():
    assert short_name(COPY) == "unrolled_elementwise_kernel<direct_copy_kernel_cuda>"
    assert short_name("void cutlass::Kernel2<cutlass_80_simt_sgemm>(Params)") == "cutlass_80_simt_sgemm"


def test_rules_can_be_told_apart_and_say_yes_and_no_as_text():
    rules = [*knowledge.load("kernels")["families"], *knowledge.load("kernels")["tensor_cores"]]
    assert len({rule["id"] for rule in rules}) == len(rules)
    assert {rule.get("uses", rule.get("tensor_cores")) for rule in rules} == {"yes", "no", "unknown", None}
