from sampan.core.functional.detection import yolo_box, yolo_loss
from sampan.core.functional.regions import *
from sampan.core.functional.regions import deform_conv2d, nms, roi_align, roi_pool
from sampan.core.ops.boxes import box_coder, prior_box
