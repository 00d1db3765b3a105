from .bertscore import BertScore as BertScore
from .judge import AnswerJudge as AnswerJudge
from .text import answer_f1 as answer_f1
from .text import answer_overlap as answer_overlap
from .text import distinct as distinct
from .text import text_metrics as text_metrics
