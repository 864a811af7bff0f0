"""Exports a pretrained ResNet-50 to a file that classify.c runs.

python export_classifier.py && classify model.rtm images.f32
"""

import torch
import transformers

import libruntime as rt

model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50").eval()
images = torch.randn(2, 3, 224, 224)

module = rt.export(model, images, dynamic_shapes=[{0: torch.export.Dim("batch")}])
module.save("model.rtm")

images.numpy().tofile("images.f32")
print("PyTorch's classes:", model(images).logits.argmax(1).tolist())
