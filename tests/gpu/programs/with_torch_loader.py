"""Five epochs from a DataLoader that pins its batches, and forks four new workers for each while CUDA is in use."""

import torch
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)
model = torch.nn.Linear(32, 1).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
data = TensorDataset(torch.randn(640, 32), torch.randn(640, 1))
loader = DataLoader(data, batch_size=16, shuffle=True, num_workers=4, pin_memory=True, multiprocessing_context="fork")
for _ in range(5):
    for inputs, targets in loader:
        loss = torch.nn.functional.mse_loss(model(inputs.cuda(non_blocking=True)), targets.cuda(non_blocking=True))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
print("result", loss.item())
