"""Hugging Face's `generate` on a small Llama with random weights: greedy, sampled and by beam search."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

torch.manual_seed(0)
sizes = {"vocab_size": 1000, "hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 4}
config = LlamaConfig(**sizes, num_attention_heads=4, num_key_value_heads=2)
model = LlamaForCausalLM(config).to("cuda", torch.bfloat16).eval()
prompt = torch.randint(3, 1000, (2, 16)).cuda()
length = {"min_new_tokens": 24, "max_new_tokens": 24, "pad_token_id": 0, "attention_mask": torch.ones_like(prompt)}
for way in ({"do_sample": False}, {"do_sample": True, "top_k": 50}, {"do_sample": False, "num_beams": 3}):
    print("result", model.generate(prompt, **length, **way).tolist())
